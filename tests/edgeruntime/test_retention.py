"""Which files rotate, and which are deleted."""

import itertools
import json
import os
import shutil
import time
from types import SimpleNamespace

import numpy as np
import pytest

from edgeruntime.sinks import retention
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.lines import JsonLines, LinesFile
from edgeruntime.sinks.record import Recorder
from edgeruntime.sinks.run import Run
from edgeruntime.sources.base import Recording
from tests.support.outputs import live_run
from tests.support.processes import succeeded

NOISE = np.random.default_rng(0).integers(0, 256, (50, 64, 64), np.uint8)


@pytest.fixture
def disk(tmp_path, monkeypatch, caplog):
    """`tmp_path` is a disk of 400 kB, of which the system has `used` some. Its reserve is 20 kB, and a part 5 kB."""

    def usage(_=None):
        ours = sum(file.stat().st_size for file in tmp_path.iterdir())
        return SimpleNamespace(total=disk.total, free=disk.total - disk.used - ours)

    disk = SimpleNamespace(total=400_000, used=0, usage=usage)
    monkeypatch.setattr(shutil, "disk_usage", usage)
    monkeypatch.setattr(retention, "time", SimpleNamespace(monotonic=itertools.count(time.time()).__next__))
    caplog.set_level("INFO", "fernmark")
    return disk


def write(sink, frames):
    for index in frames:
        sink.send(Report(index, index / 10, 64, 64, [], gray=NOISE[index % len(NOISE)]))


def saved_frames(path):
    parts = sorted(path.parent.glob(f"{path.name}*"), key=lambda part: -int(part.suffix[1:] or 0))
    return [json.loads(line)["frame"] for part in parts for line in part.read_text().splitlines()]


def deleted(caplog):
    return [message.split()[1].rstrip(",") for message in caplog.messages if message.startswith("deleted ")]


def test_live_lines_are_all_kept_until_the_disk_runs_short_and_then_the_oldest_go(tmp_path, disk, caplog):
    sink = LinesFile(out := tmp_path / "out", JsonLines(), live_run())
    write(sink, range(1000))
    assert (saved_frames(out), deleted(caplog)) == (list(range(1000)), [])
    assert len(parts := list(tmp_path.iterdir())) > 10

    disk.used = disk.usage().free - 30_000
    write(sink, [1000])
    assert deleted(caplog) == [f"{out}.{len(parts) - age}" for age in (1, 2, 3)]
    write(sink, range(1001, 1300))
    sink.close()
    frames = saved_frames(out)
    assert frames == list(range(frames[0], 1300))
    assert 39_000 < disk.usage().free < 46_000


@pytest.mark.parametrize("kind", ["lines", "video"])
def test_the_reserve_is_left_to_the_system(tmp_path, disk, caplog, numpy_model, kind):
    run = live_run(numpy_model)
    sink = LinesFile(tmp_path / "out", JsonLines(), run) if kind == "lines" else Recorder(tmp_path / "out.mp4", run)
    disk.used = disk.total - 19_000
    write(sink, range(20))
    assert (sink.missed, disk.usage().free, caplog.text.count("left to the system")) == (20, 19_000, 1)
    disk.used = 0
    write(sink, range(3))
    sink.close()
    assert (sink.missed, sink.trouble.text, disk.usage().free < disk.total) == (20, "", True)


def test_videos_of_earlier_runs_go_first_and_the_users_own_stay(tmp_path, disk, caplog, numpy_model):
    def record(run, frames):
        write(sink := Recorder(tmp_path / "out.mp4", run), range(frames))
        sink.close()

    record(Run(numpy_model, Recording(_ for _ in ())), 10)  # from a file, so it is out.mp4
    (tmp_path / "out-2.mp4").write_text("precious")
    record(live_run(numpy_model), 30)
    earlier = [tmp_path / f"out-{number}.mp4" for number in range(3, len(os.listdir(tmp_path)) + 1)]
    assert (len(earlier) > 3, deleted(caplog)) == (True, [])
    shutil.copy2(earlier[0], tmp_path / "out-99.mp4")

    disk.used = disk.usage().free - 39_000
    record(live_run(numpy_model), 60)
    assert deleted(caplog)[: len(earlier)] == list(map(str, earlier))
    assert {"out.mp4", "out-2.mp4", "out-99.mp4"} <= set(os.listdir(tmp_path))


def test_the_videos_of_another_series_stay(tmp_path, disk, caplog, numpy_model):
    write(other := Recorder(tmp_path / "door-2026.mp4", live_run(numpy_model)), range(2))
    other.close()
    disk.used = disk.usage().free - 39_000
    write(sink := Recorder(tmp_path / "door.mp4", live_run(numpy_model)), range(30))
    sink.close()
    assert deleted(caplog)[0] == str(tmp_path / "door.mp4")
    assert (tmp_path / "door-2026.mp4").exists()


def test_a_cap_leaves_alone_what_lies_beyond_its_three_files(tmp_path):
    (tmp_path / "out.3").write_text("precious")
    write(sink := LinesFile(tmp_path / "out", JsonLines(), live_run(), 0.001), range(100))
    sink.close()
    assert (len(os.listdir(tmp_path)), (tmp_path / "out.3").read_text()) == (4, "precious")


def test_of_several_outputs_the_oldest_file_goes(tmp_path, disk, caplog):
    run = live_run()
    old, new = (LinesFile(tmp_path / name, JsonLines(), run) for name in ("old", "new"))
    write(old, range(200))
    for part in tmp_path.glob("old.*"):
        os.utime(part, (0, 0))
    write(new, range(200))
    disk.used = disk.usage().free - 39_000
    write(new, [200])
    assert deleted(caplog) == [str(tmp_path / "old.2")]
    old.close()
    new.close()


@pytest.mark.parametrize("pace", ["--replay", "--no-replay"])
def test_by_default_only_a_live_source_rotates_and_nothing_is_deleted(tmp_path, in_process, monkeypatch, pace):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=100_000, free=100_000))
    files = "--record=out.mp4", "--jsonl=lines", "--csv=table"
    succeeded(
        in_process("track", "--source=demo", "--size=160x120", "--backend=numpy", "--max-frames=30", pace, *files)
    )
    counts = [len(list(tmp_path.glob(pattern))) for pattern in ("*.mp4", "lines*", "table*")]
    assert (counts[0] > 1 and min(counts[1:]) > 20) if pace == "--replay" else counts == [1, 1, 1]
    assert saved_frames(tmp_path / "lines") == list(range(30))


def test_a_cap_keeps_three_files_and_logs_each_deletion(tmp_path, in_process):
    words = "--source=demo", "--backend=numpy", "--max-frames=40", "--jsonl=out", "--jsonl-max-mb=0.02"
    done = succeeded(in_process("track", *words))
    frames = saved_frames(tmp_path / "out")
    assert (sorted(os.listdir(tmp_path)), done.stdout) == (["out", "out.1", "out.2"], "")
    assert max(file.stat().st_size for file in tmp_path.iterdir()) <= 20_000
    assert frames == list(range(frames[0], 40))
    assert done.stderr.count("deleted out.2") == frames[0] / len((tmp_path / "out.1").read_text().splitlines()) > 0
