"""`detect` on many photographs: its order, its crops, and the progress bar that it shares with `track`."""

import contextlib
import json
import os
import pty
import threading

import cv2
import numpy as np
import pytest
from PIL import Image

from edgeruntime import Model
from fernmark import cli
from fernmark.commands import detect
from fernmark.crops import aligned_crops
from tests.support.processes import FERNMARK, fernmark, refusal, results, running, succeeded


@pytest.fixture
def portrait(hopper):
    """Reddish, and leaning by 15 degrees."""
    leaning = cv2.warpAffine(hopper, cv2.getRotationMatrix2D((260, 220), 15, 1), (512, 450))
    return np.dstack([leaning // 2, leaning, leaning])


def test_photographs_are_read_side_by_side_and_reported_in_order(hopper, tmp_path, monkeypatch, capfd):
    for index in range(4):
        cv2.imwrite(str(tmp_path / f"{index}.png"), hopper[::4, ::4])
    read, third_is_read = detect.read_picture, threading.Event()

    def slow_on_the_first(path):
        assert path.stem != "0" or third_is_read.wait(20)
        if path.stem == "2":
            third_is_read.set()
        return read(path)

    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(detect, "read_picture", slow_on_the_first)
    assert cli.run(["detect", str(tmp_path), "--csv=-", "--fields=id"]) == 0
    assert capfd.readouterr().out.splitlines()[1:] == [f'"{tmp_path}/{index}.png",1' for index in range(4)]


@pytest.mark.parametrize("size", [32, 112, 400])
def test_a_crop_lies_where_the_faces_transform_says(numpy_model, hopper, size):
    face = numpy_model.detect(hopper)[0]
    ramps = np.dstack([*np.meshgrid(np.arange(512) - 140, np.arange(600) - 90), hopper]).clip(0, 255).astype(np.uint8)
    (crop,) = aligned_crops(ramps, [face], size)
    middle = cv2.invertAffineTransform(face.crop_transform(size)) @ [size / 2 - 0.5, size / 2 - 0.5, 1]
    inner = crop[size // 4 : -size // 4, size // 4 : -size // 4, :2]
    np.testing.assert_allclose(inner.mean((0, 1)), middle - [140, 90], atol=0.6)


def test_crops_are_upright_and_in_colour_and_replace_only_themselves(numpy_model, portrait, tmp_path):
    cv2.imwrite(str(tmp_path / "me.png"), portrait)
    cv2.imwrite(str(tmp_path / "me-face1.png"), np.zeros((40, 40), np.uint8))
    own = (tmp_path / "me-face1.png").read_bytes()
    for _ in range(2):
        assert len(results(fernmark("detect", tmp_path, "--crops", tmp_path, "--crop-size=160"))) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["me-face1-2.png", "me-face1.png", "me.png"]
    assert (tmp_path / "me-face1.png").read_bytes() == own
    crop = cv2.imread(str(tmp_path / "me-face1-2.png"))
    assert crop.shape == (160, 160, 3)
    assert crop[..., 2].mean() == pytest.approx(2 * crop[..., 0].mean(), rel=0.05)
    points = numpy_model.locate(crop, (25, 40, 135, 155)).points
    np.testing.assert_allclose([points[36:42].mean(0), points[42:48].mean(0)], [[55, 73], [105, 73]], atol=4)
    assert "--crop-size must be" in refusal(fernmark("detect", tmp_path, "--crops", tmp_path, "--crop-size=0"))


def test_huge_empty_and_broken_pictures_are_named_and_the_rest_are_done(hopper, tmp_path, monkeypatch, capfd):
    cv2.imwrite(str(tmp_path / "a-huge.png"), hopper)
    (tmp_path / "b-empty.png").touch()
    (tmp_path / "c-broken.png").write_bytes((tmp_path / "a-huge.png").read_bytes()[:999])
    cv2.imwrite(str(tmp_path / "d.png"), hopper[::4, ::4])
    plain_detect = Model.detect

    def with_little_memory(model, gray, *limits):
        if gray.size >= hopper.size:
            raise MemoryError
        return plain_detect(model, gray, *limits)

    monkeypatch.setattr(Model, "detect", with_little_memory)
    assert cli.run(["detect", str(tmp_path)]) == 1
    out, errors = capfd.readouterr()
    named = [os.path.basename(line.split(": ")[1]) for line in errors.splitlines()]
    assert named == ["a-huge.png", "b-empty.png", "c-broken.png"]
    assert json.loads(out)["image"] == str(tmp_path / "d.png")


def test_photographs_of_one_name_cost_no_more_reading_than_others(hopper, tmp_path, monkeypatch):
    count, opened, plain_open = 24, [], Image.open
    for index in range(count):
        (tmp_path / f"in/{index}").mkdir(parents=True)
        cv2.imwrite(str(tmp_path / f"in/{index}/me.png"), hopper[index::3, ::3])
    monkeypatch.setattr(Image, "open", lambda file, **options: opened.append(file) or plain_open(file, **options))
    runs = []
    for _ in range(2):
        opened.clear()
        assert cli.run(["detect", str(tmp_path / "in"), "--crops", str(tmp_path / "out"), "--max-faces=1"]) == 0
        assert len(opened) <= 5 * count
        runs.append({path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()})
    assert (len(runs[0]), runs[0]) == (count, runs[1])


def on_a_terminal(*words, results_too=False):
    screen, terminal = pty.openpty()
    streams = {"stderr": terminal} | ({"stdout": terminal} if results_too else {})
    with running(*FERNMARK, *words, "--backend=numpy", env={"TERM": "xterm"}, **streams), open(screen, "rb", 0) as file:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # it ends so once the program has
            while more := file.read(4096):
                shown += more
    return shown.decode()


def test_a_terminal_shows_the_progress_of_recordings_only(hopper, tmp_path):
    for index in range(4):
        cv2.imwrite(str(tmp_path / f"{index}.png"), hopper[::4, ::4])
    track = "track", "--source", tmp_path
    shown = on_a_terminal(*track)
    assert shown.startswith("\r 25% [#####               ] 1 frames, ")
    assert "\r\x1b[Kfernmark: 4 frames in" in shown
    shown = on_a_terminal("detect", tmp_path)
    assert shown.startswith("\r 25% [#####               ] 1 pictures, ")
    assert shown.endswith("\r\x1b[K")
    assert "\x1b" not in on_a_terminal(*track, "--replay", "--max-frames=2")
    assert "\x1b" not in on_a_terminal(*track, results_too=True)
    assert "\x1b" not in succeeded(fernmark(*track, "--backend=numpy")).stderr
