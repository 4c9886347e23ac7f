"""The daemon's outputs never harm a file that is not theirs."""

import json

import pytest

from edgeruntime import FernmarkError
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.lines import JsonLines, LinesFile
from edgeruntime.sinks.run import Run
from tests.support.processes import refusal, tracking, y4m

OURS = b'{"frame":0,"time":0.0,"unix_time":1.5,"width":9,"height":9,"faces":[]}\n'


@pytest.mark.parametrize(
    "content",
    [b"mine", b"\0\0\0\x20ftypisom", bytes(9000), b'{"name": "mine"}\n', b"\nnotes", b'{"frame":1,"time":2}\n'],
    ids=["text", "video", "zeros", "json", "blank line", "other lines"],
)
def test_lines_are_not_appended_to_a_foreign_file(tmp_path, content):
    (tmp_path / "out").write_bytes(content)
    with pytest.raises(FernmarkError, match="not JSON Lines"):
        LinesFile(tmp_path / "out", JsonLines(), Run(None))
    assert (tmp_path / "out").read_bytes() == content


@pytest.mark.parametrize(
    "content",
    [b"", OURS, OURS + b'{"fra', OURS + bytes(99), OURS[:-3], b"\xef\xbb\xbf" + json.dumps(json.loads(OURS)).encode()],
    ids=["empty", "whole", "torn", "zeros after", "first line torn", "saved again"],
)
def test_lines_are_appended_to_our_own_file(tmp_path, content):
    (tmp_path / "out").write_bytes(content)
    sink = LinesFile(tmp_path / "out", JsonLines(), Run(None))
    sink.send(Report(7, 0, 1, 1, []))
    sink.close()
    assert (tmp_path / "out").read_bytes().splitlines() == [*content.splitlines(), Report(7, 0, 1, 1, []).json]


def test_rotation_spares_a_foreign_file(tmp_path, in_process):
    (tmp_path / "out.2").write_text("mine")
    done = in_process("track", "--source=demo", "--backend=numpy", "--jsonl=out", "--jsonl-max-mb=0.01")
    assert "out.2" in refusal(done)
    assert (tmp_path / "out.2").read_text() == "mine"


@pytest.mark.parametrize(
    "words",
    [
        "--jsonl clip.y4m",
        "--jsonl link",
        "--record hard.mp4",
        "--jsonl a.mp4 --record ./a.mp4",
        "--stdout --jsonl printed",
    ],
)
def test_an_output_is_neither_the_input_nor_another_output(tmp_path, hopper, words):
    (clip := tmp_path / "clip.y4m").write_bytes(y4m([hopper]))
    (tmp_path / "link").symlink_to(clip)
    (tmp_path / "hard.mp4").hardlink_to(clip)
    with (
        (tmp_path / "printed").open("wb") as printed,
        tracking("--source", clip, *words.split(), cwd=tmp_path, stdout=printed) as daemon,
    ):
        assert daemon.wait(30) == 1
        assert b"is the same file as" in daemon.stderr.read()
    assert clip.read_bytes() == y4m([hopper])


def test_standard_output_is_not_standard_input(tmp_path, hopper):
    (clip := tmp_path / "clip.y4m").write_bytes(y4m([hopper]))
    with (
        clip.open("rb") as read,
        clip.open("ab") as written,
        tracking("--source", "-", stdin=read, stdout=written) as daemon,
    ):
        assert daemon.wait(30) == 1
    assert clip.read_bytes() == y4m([hopper])
