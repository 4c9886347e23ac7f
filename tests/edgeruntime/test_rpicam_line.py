"""The `rpicam-vid` lines that people copy from the docs."""

import re

from tests.support.processes import ROOT


def test_the_documented_line_sees_the_whole_sensor_and_holds_no_frame_back():
    lines = re.findall(r"rpicam-vid -.*", (ROOT / "docs/raspberry-pi.md").read_text())
    assert lines
    for line in lines:
        assert re.search(r"--flush --mode 1640:1232 .*\| fernmark track .*--fov 62", line)
