"""What each source, output and command costs, on a small input and a large one. It needs ffmpeg and mosquitto."""

import contextlib
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.processes import free_port, timed_command
from edgeruntime import FernmarkError
from edgeruntime.sources.pictures import list_pictures
from fernmark.bench.figures import Figure

_FRAMES = 600
_ALONE, _IN_COMPANY = "car-passenger-talking.mp4", "meeting-in-a-circle.mp4"
_VGA, _FULL_HD = (640, 480), (1920, 1080)
_SOURCES = {  # the file's name, and how ffmpeg writes it
    "Y4M file": ("in.y4m", ()),
    "Y4M pipe": ("piped.y4m", ()),
    "H.264 file": ("in.mp4", ("-preset", "veryfast")),
    "MJPEG file": ("in.avi", ("-c:v", "mjpeg", "-q:v", "4")),
    "folder of JPEGs": ("frames/%04d.jpg", ("-q:v", "4")),
}


def measure(bench: Bench) -> Iterator[Figure]:
    if missing := [name for name in ("ffmpeg", "mosquitto") if not shutil.which(name)]:
        raise FernmarkError(f"this suite needs {missing[0]}: sudo apt install {missing[0]}")
    for part in (outputs, sources, commands):
        with tempfile.TemporaryDirectory() as folder:
            yield from part(bench, Path(folder))


def outputs(bench: Bench, folder: Path) -> Iterator[Figure]:
    """A table of events is the cheapest, so it shows what reading and tracking cost."""
    one, many = _film(bench, _ALONE, _VGA, folder / "one.y4m"), _film(bench, _IN_COMPANY, _VGA, folder / "many.y4m")
    with socket.socket(type=socket.SOCK_DGRAM) as listener, _broker() as broker:
        listener.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        for flag, *words in (
            ("--events-csv", folder / "out.events.csv"),
            ("--stdout",),
            ("--jsonl", folder / "out.jsonl"),
            ("--csv", folder / "out.csv"),
            *((flag, address, "--no-stdout") for flag in ("--osc", "--vmc", "--opentrack")),
            ("--http", free_port(), "--no-stdout"),
            ("--mqtt", broker, "--no-stdout"),
            ("--mqtt-frames", "--mqtt", broker, "--no-stdout"),
            ("--record", folder / "out.mp4", "--no-stdout"),
        ):
            few, more = (_milliseconds_a_frame(bench, film, flag, *words) for film in (one, many))
            yield Figure(f"`track {flag}`, one person, CPU ms a frame", few, note=f"a meeting {more:.3g}")


def sources(bench: Bench, folder: Path) -> Iterator[Figure]:
    (folder / "frames").mkdir()
    for name, (file, options) in _SOURCES.items():
        films = (_film(bench, _ALONE, size, folder / file, *options) for size in (_VGA, _FULL_HD))
        small, large = (_milliseconds_a_frame(bench, film, is_piped=name.endswith("pipe")) for film in films)
        yield Figure(f"`track` from a {name} at 640x480, CPU ms a frame", small, note=f"1920x1080 {large:.3g}")


def commands(bench: Bench, folder: Path) -> Iterator[Figure]:
    people, model = list_pictures(bench.folder("faces/test-turned")), ("--model", bench.model_path)
    large = _film(bench, _IN_COMPANY, (4000, 3000), folder / "large.jpg", "-frames:v", "1")
    teacher = "--teacher", bench.folder("teacher") / "face_landmarker.task"
    for name, words in {
        "`detect`, one portrait": ("detect", people[0], *model),
        "`detect`, 500 portraits": ("detect", *people[:500], *model),
        "`detect --draw --crops`, 500 portraits": (
            *("detect", *people[:500], *model),
            *("--draw", folder / "drawn", "--crops", folder / "crops"),
        ),
        "`detect`, a photograph of 12 megapixels": ("detect", large, *model),
        "`track`, a folder of 36 videos": ("track", "--source", bench.folder("wild/clips"), *model),
        "`convert` to .npz": ("convert", bench.model_path, folder / "model.npz"),
        "`convert` from .npz": ("convert", folder / "model.npz", folder / "model.fmk"),
        "`convert --max-size 2.5MB`": ("convert", bench.model_path, folder / "small.fmk", "--max-size", "2.5MB"),
        "`label`, one portrait": ("label", people[0], *teacher, "--out", folder / "one.json"),
        "`label`, 200 portraits": ("label", *people[:200], *teacher, "--out", folder / "many.json"),
    }.items():
        usage = timed_command(*words)
        yield Figure(f"{name}, s", usage.seconds, note=f"{usage.cpu_seconds:.3g} s of CPU, {usage.gigabytes:.2f} GB")


def _film(bench: Bench, clip: str, size: tuple[int, int], path: Path, *options: str) -> Path:
    """The clip in a loop, cut to fill this size. Returns its file, or the folder of its pictures."""
    source, (width, height) = bench.folder("wild/clips") / clip, size
    fill = f"scale={width}:{height}:force_original_aspect_ratio=increase,crop={width}:{height},setpts=N/30/TB"
    reading = "-y", "-v", "error", "-stream_loop", "-1", "-i", source
    subprocess.run(["ffmpeg", *reading, "-vf", fill, "-r", "30", "-frames:v", str(_FRAMES), *options, path], check=True)
    return path.parent if "%" in path.name else path


def _milliseconds_a_frame(bench: Bench, film: Path, *words: object, is_piped: bool = False) -> float:
    """Less the start, and the least of three runs."""

    def cpu_seconds(frames: int) -> float:
        for earlier in film.parent.glob("out*"):
            earlier.unlink()
        command = "track", "--model", bench.model_path, "--max-frames", frames, *words
        if not is_piped:
            return timed_command(*command, "--source", film).cpu_seconds
        with subprocess.Popen(["cat", film], stdout=subprocess.PIPE) as sender:
            return timed_command(*command, "--source", "-", "--every-frame", stdin=sender.stdout).cpu_seconds

    short, long = (min(cpu_seconds(frames) for _ in range(3)) for frames in (_FRAMES // 20, _FRAMES))
    return 1e3 * (long - short) / (_FRAMES - _FRAMES // 20)


@contextlib.contextmanager
def _broker() -> Iterator[str]:
    """Its address."""
    port = free_port()
    with subprocess.Popen(["mosquitto", "-p", str(port)], stderr=subprocess.DEVNULL) as broker:
        try:
            yield f"127.0.0.1:{port}"
        finally:
            broker.terminate()
