"""What the daemon tells its tracker, and the events that it passes on."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgeruntime.daemon import loop
from edgeruntime.daemon.settings import Settings
from edgeruntime.sources.base import Frame, Recording
from tests.support.processes import fernmark, results, y4m


@pytest.fixture(scope="module")
def photographs(hopper, tmp_path_factory):
    """The same size, with the face at another place and the background in another shade each time."""
    folder, face = tmp_path_factory.mktemp("album"), cv2.resize(hopper[60:360, 110:410], (140, 140))
    for index, (x, y) in enumerate([(0, 0), (330, 170), (10, 180), (340, 0), (170, 90)]):
        picture = np.full((320, 480), 30 + 170 * (index % 2), np.uint8)
        picture[y : y + 140, x : x + 140] = face
        cv2.imwrite(str(folder / f"{index}.png"), picture)
    return folder


def boxes(lines):
    return np.array([[face["box"] for face in line["faces"]] for line in lines])


@pytest.mark.parametrize("piped", [False, True])
def test_track_finds_in_unrelated_photographs_what_detect_finds(photographs, in_process, piped):
    detected = boxes(results(in_process("detect", photographs)))
    video = y4m([cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(photographs.iterdir())])
    tracked = fernmark("track", "--backend=numpy", "--source", "-" if piped else photographs, input=video)
    assert detected.shape == (5, 1, 4)
    np.testing.assert_allclose(boxes(results(tracked)), detected, atol=4)


def test_a_time_lapse_is_not_taken_for_milliseconds(hopper, tmp_path, in_process):
    for index in range(15):
        cv2.imwrite(str(tmp_path / f"{index}.png"), hopper[::3, ::3])
    lines = results(in_process("track", "--backend=numpy", "--source", tmp_path, "--fps", 0.1))
    assert [(line["time"], len(line["faces"])) for line in lines] == [(10 * index, 1) for index in range(15)]


def test_each_tracked_frame_lists_its_events_and_a_photograph_has_none(photographs, in_process):
    lines = results(in_process("track", "--backend=numpy", "--source=demo", "--max-frames=3"))
    left = {"type": "left", "id": 1, "time": 0.066667, "duration": 0.066667}
    assert [line["events"] for line in lines] == [[{"type": "arrived", "id": 1, "time": 0}], [], [left]]
    assert "events" not in results(in_process("detect", photographs / "0.png"))[0]


def test_faces_leave_when_the_camera_changes_and_closed_after_reaches_the_tracker(hopper, tmp_path, monkeypatch):
    frames = (Frame(hopper, at / 30, None, degrees) for at, degrees in enumerate([50.0, 80.0, 80.0]))
    monkeypatch.setattr(loop, "open_source", lambda *_: Recording(frames))
    given, real = [], loop.Tracker
    monkeypatch.setattr(loop, "Tracker", lambda *words, **options: given.append(options) or real(*words, **options))
    loop.Daemon(Settings(source="demo", backend="numpy", jsonl=tmp_path / "out", closed_after=0.25)).run()
    lines = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert [[event["type"] for event in line["events"]] for line in lines] == [
        ["arrived"],
        ["left", "arrived"],
        ["left"],
    ]
    assert [options["closed_after"] for options in given] == [0.25, 0.25]


def test_the_certificate_flags_reach_the_source(in_process, monkeypatch, tmp_path):
    captures = []
    monkeypatch.setattr(
        loop, "open_source", lambda _, capture, *__: captures.append(capture) or Recording(_ for _ in ())
    )
    for words in ([], ["--source-ca-file=ca.pem"], ["--no-source-verify"]):
        results(in_process("track", "--source=demo", *words))
    assert [(each.ca_file, each.verify) for each in captures] == [(None, True), (Path("ca.pem"), True), (None, False)]


def test_under_mirror_expressions_keep_the_persons_sides(data, in_process):
    def brows(*words):
        picture = data / "reports/own-left-brow.png"
        (line,) = results(in_process("track", "--backend=numpy", "--source", picture, *words))
        return [line["faces"][0]["expressions"][f"browOuterUp{side}"] for side in ("Left", "Right")]

    assert [left > right for left, right in (brows(), brows("--mirror"))] == [True, True]
