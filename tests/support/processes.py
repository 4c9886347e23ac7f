"""Running the product as a user does."""

import contextlib
import json
import os
import resource
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
IMPORT_PATH = os.pathsep.join(map(str, (ROOT, ROOT / "trainer", ROOT / "tools")))
FERNMARK = [sys.executable, "-m", "fernmark"]
RESEARCH_MODEL = ROOT / "models/300w.fmk"  # as release 0.1.0 packaged it
DLIB_MODEL = Path("/usr/share/dlib/shape_predictor_68_face_landmarks.dat")


def environment(**changes):
    return os.environ | {"PYTHONPATH": IMPORT_PATH} | {name: str(value) for name, value in changes.items()}


def fernmark(*words, env=None, **options):
    done = subprocess.run(
        [*FERNMARK, *map(str, words)], capture_output=True, timeout=600, env=environment(**env or {}), **options
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def with_file_limit(size):
    """Options for a process whose files cannot outgrow `size` bytes. It writes no .pyc files, which would be cut."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    return {"preexec_fn": limit, "env": {"PYTHONDONTWRITEBYTECODE": 1}}


def succeeded(done):
    assert done.returncode == 0, done.stderr
    return done


def results(done):
    return [json.loads(line) for line in succeeded(done).stdout.splitlines()]


def refusal(done):
    """The one line of a command that failed as it should."""
    assert done.returncode != 0
    assert len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


@contextlib.contextmanager
def running(*command, env=None, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | options
    with subprocess.Popen(list(map(str, command)), env=environment(**env or {}), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def tracking(*words, **options):
    return running(*FERNMARK, "track", "--backend", "numpy", *words, **options)


def wait_until(condition, seconds=15):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def program(name):
    """A system package's program, or a skip."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not installed")


def without(folder, *modules):
    """An environment in which these modules are not installed."""
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({modules!r}))\n")
    return {"PYTHONPATH": os.pathsep.join([str(folder), IMPORT_PATH])}


def numpy_alone(folder):
    media = ("cv2", "av", "PIL")
    others = "numba", "scipy", "matplotlib", "h5py", "paho", "pythonosc", "threadpoolctl"
    return without(folder, *media, *others) | {"XDG_CACHE_HOME": folder}  # where there is no native library


def y4m(frames, fps=30, colour="420jpeg", other_bytes=None):
    height, width = frames[0].shape
    chroma = bytes([128]) * (2 * ((width + 1) // 2) * ((height + 1) // 2) if other_bytes is None else other_bytes)
    header = f"YUV4MPEG2 W{width} H{height} F{fps}:1 Ip A1:1 C{colour}\n".encode()
    return header + b"".join(b"FRAME\n" + gray.tobytes() + chroma for gray in frames)
