"""The programs in examples/, and the one in docs/events.md."""

import re
import runpy
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edgeruntime import FernmarkError
from edgeruntime.sources.base import Frame
from tests.edgeruntime.test_picamera import camera  # noqa: F401
from tests.support.made_faces import EyesTracker
from tests.support.processes import ROOT, environment, numpy_alone, y4m

EXAMPLES = ROOT / "examples"


@pytest.fixture
def example(monkeypatch, numpy_model):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr("fernmark.load_model", lambda: numpy_model)  # which has nothing to compile
    return lambda name, run_name=None: runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name=run_name)


def run(folder, name, *words):
    """With numpy alone, as on a 32-bit Pi, and with no camera, even on a machine that has one."""
    env = environment(**numpy_alone(folder))
    with (folder / "sitecustomize.py").open("a") as start:
        start.write("sys.modules['picamera2'] = None\n")
        start.write("from edgeruntime.sources import v4l2\nv4l2.list_v4l2_cameras = list\n")
    command = [sys.executable, f"examples/{name}.py", *map(str, words)]
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("drowsiness_alarm", "0.0 s: watching\n"),
        ("looking_at_screen", "0.5 s: someone is looking at the screen\n"),
        ("picamera2_loop", r"face 1: arrived at \d+ cm\n"),
    ],
)
def test_each_runs_as_written_without_a_camera(tmp_path, name, printed):
    assert f"python examples/{name}.py" in (ROOT / "docs/events.md").read_text()
    done = run(tmp_path, name)
    assert done.returncode == 0
    assert re.fullmatch(printed, done.stdout)
    assert done.stderr.endswith("camera, so this is the demo.\n")


def test_a_video_can_be_named_and_a_missing_one_is_one_line(tmp_path, hopper):
    small = cv2.resize(hopper, (256, 300))
    (tmp_path / "clip.y4m").write_bytes(y4m([small] + [np.zeros_like(small)] * 30, fps=10))
    assert re.fullmatch(
        r"0.0 s: watching\n\d.\d s: no longer in view\n",
        run(tmp_path, "drowsiness_alarm", tmp_path / "clip.y4m").stdout,
    )
    done = run(tmp_path, "drowsiness_alarm", "absent.mp4")
    assert (done.returncode, len(done.stderr.splitlines()), "absent.mp4: no such file" in done.stderr) == (1, 1, True)


def alarm_lines(example, capsys, seconds, is_shut):
    """What the alarm prints, as (time, message), for a face at 10 fps whose eyes are shut in the chosen frames."""
    frames = (Frame(0.0 if is_shut(index) else 1.0, index / 10) for index in range(10 * seconds))
    example("drowsiness_alarm")["watch"](EyesTracker(), frames)
    return [(float(time), text) for time, text in re.findall(r"(.*) s: (.*)", capsys.readouterr().out)]


def test_the_alarm_rings_once_for_closed_eyes_and_not_for_blinks(example, capsys):
    lines = alarm_lines(example, capsys, 70, lambda index: index % 40 in (2, 3) or 500 <= index < 530)
    assert lines == [(0, "watching"), (pytest.approx(51, abs=0.11), "WAKE UP!\a"), (53, "eyes open again")]


def test_the_alarm_warns_once_of_many_slow_blinks(example, capsys):
    lines = alarm_lines(example, capsys, 90, lambda index: index % 20 >= 15)
    assert lines[1:] == [(30.1, "drowsy: eyes closed 25% of the time\a")]


def test_looking_goes_by_gaze_and_else_by_the_head_and_ignores_a_glance(example, capsys):
    ahead, aside, down = {"yaw": 3, "pitch": -5}, {"yaw": -35, "pitch": 0}, {"yaw": 0, "pitch": -35}
    script = [(ahead, aside)] * 8 + [(aside, aside)] + [(ahead, aside)] * 3  # (gaze, pose), four a second
    script += [(aside, ahead)] * 4 + [(None, ahead)] * 4 + [(None, down)] * 4 + [(None, None)] * 4
    tracker = SimpleNamespace(update=lambda seen, _: [SimpleNamespace(gaze=seen[0], pose=seen[1])])
    example("looking_at_screen")["watch"](tracker, [Frame(seen, index / 4) for index, seen in enumerate(script)])
    changes = re.findall(r"(.*) s: (\w+) is looking", capsys.readouterr().out)
    assert changes == [("0.5", "someone"), ("3.2", "nobody"), ("4.2", "someone"), ("5.2", "nobody")]


def test_the_picamera2_loop_sees_the_whole_sensor_and_measures_with_its_lens(example, camera, hopper, capsys):  # noqa: F811
    def capture_request(self, wait):
        if self.frames:
            raise FernmarkError("enough")
        self.frames, self.held = 1, 1
        return SimpleNamespace(get_metadata=lambda: {"ScalerCrop": self.crop}, release=self.release)

    def distance():
        with pytest.raises(FernmarkError, match="enough"):
            example("picamera2_loop", "__main__")
        return int(re.fullmatch(r"face 1: arrived at (\d+) cm\n", capsys.readouterr().out)[1])

    camera.buffer, camera.capture_request = np.zeros((720, 1024), np.uint8), capture_request
    camera.buffer[:300, 200:456] = camera.buffer[:300, 700:956] = cv2.resize(hopper, (256, 300))  # one in the padding
    standard = distance()
    assert camera.opened.configuration["sensor"]["output_size"] == (1640, 1232)
    assert (camera.opened.held, camera.opened.closed) == (0, True)
    camera.model, camera.crop = "imx708_wide", (576, 0, 3456, 2592)
    assert distance() / standard == pytest.approx(np.tan(np.radians(31)) / np.tan(np.radians(43)), rel=0.05)


def test_the_documented_loop_prints_events(example, tmp_path, hopper, monkeypatch, capsys):
    video = cv2.VideoWriter(str(tmp_path / "video.mp4"), cv2.VideoWriter_fourcc(*"mp4v"), 10, (256, 300))
    for _ in range(6):
        video.write(cv2.cvtColor(cv2.resize(hopper, (256, 300)), cv2.COLOR_GRAY2BGR))
    video.release()
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/events.md").read_text(), re.S)[1], {})
    assert capsys.readouterr().out.splitlines() == [
        "{'type': 'arrived', 'id': 1, 'time': 0.0}",
        "{'type': 'left', 'id': 1, 'time': 0.5, 'duration': 0.5}",
    ]
