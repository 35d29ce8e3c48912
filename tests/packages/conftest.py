import os
import shutil

import pytest


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    """A folder for root file systems, which are too large to keep."""
    if os.geteuid() != 0:
        pytest.fail("only root can lay out a container and start it as another user")
    folder = tmp_path_factory.mktemp("bundles")
    yield folder
    shutil.rmtree(folder)
