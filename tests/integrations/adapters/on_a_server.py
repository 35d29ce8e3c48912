"""A plugin of pytest that gives each adapter and session the `url` in TEST_URL, as a user would."""

import os

import cloche._session
from cloche.integrations import _shared


def with_url(read):
    def given(options):
        options.setdefault("url", os.environ["TEST_URL"])
        return read(options)

    return given


_shared.checked = with_url(_shared.checked)
_shared.for_commands = with_url(_shared.for_commands)
_shared.for_code = with_url(_shared.for_code)
cloche._session._take_server = with_url(cloche._session._take_server)
