"""A machine that is set to pause, on a server that is killed. Each start takes it seconds."""

from doors.server.test_serve_progress import check_acknowledged_files


def test_a_machine_is_back_with_its_acknowledged_files(tmp_path):
    check_acknowledged_files("--tier", "gvisor", "--save-calls", "gvisor", "--state-dir", tmp_path)
