"""The `rpicam-vid` lines that people copy from the docs."""

import re

import pytest

from tests.support.processes import ROOT


@pytest.mark.parametrize("page", ["raspberry-pi.md", "daemon.md"])
def test_the_documented_line_sees_the_whole_sensor_and_holds_no_frame_back(page):
    lines = re.findall(r"rpicam-vid -.*", (ROOT / "docs" / page).read_text())
    assert lines
    for line in lines:
        assert re.search(r"--flush --mode 1640:1232 .*\| fernmark track .*--fov 62", line)
