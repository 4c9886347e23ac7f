"""The recipes of docs/recipes.md, as they are written there. With FERNMARK_VENV, on that installation."""

import os
import re
import socket
import subprocess
import sys

import cv2
import numpy as np
import pandas as pd
import pytest
from pythonosc.osc_packet import OscPacket

from benchmarks.processes import free_port
from edgeruntime.daemon.settings import SETTINGS, read_config
from tests.support.processes import ROOT, environment, y4m

VENV = os.environ.get("FERNMARK_VENV")
PYTHON = f"{VENV}/bin/python" if VENV else sys.executable


def recipe(heading):
    return re.search(rf"## {heading}.*?```toml\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.S)[1]


@pytest.fixture
def cook(tmp_path):
    """Runs a recipe on frames at 10 a second. Gives the commands that it ran."""

    def run(config, frames):
        (tmp_path / "fernmark.toml").write_text(config.replace("8080", str(free_port())))
        (tmp_path / "camera.y4m").write_bytes(y4m(frames, fps=10))
        for name in ("xdotool", "aplay"):
            (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@" >> ran')
            (tmp_path / name).chmod(0o755)
        (tmp_path / "ran").touch()
        words = "-m", "fernmark", "track", "--config", "fernmark.toml", "--source", "camera.y4m"
        variables = (os.environ if VENV else environment()) | {"PATH": f"{tmp_path}:{os.defpath}"}
        subprocess.run([PYTHON, *words], cwd=tmp_path, env=variables, stdout=subprocess.DEVNULL, check=True)
        return (tmp_path / "ran").read_text().splitlines()

    return run


def sitter(data, pose):
    (path,) = data.glob(f"faces/free/london/{pose}_004_*")
    return cv2.resize(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), (320, 320), interpolation=cv2.INTER_AREA)


def test_the_kiosk_counts_two_visits_and_one_look(cook, data, tmp_path):
    front, turned = sitter(data, "neutral_front"), sitter(data, "neutral_left_3quarter")
    cook(recipe("A kiosk"), [turned] * 30 + [0 * front] * 30 + [front] * 30)
    table = pd.read_csv(tmp_path / "visits.csv")
    assert [table[table["type"] == name]["id"].tolist() for name in ("left", "looking_ended")] == [[1, 2], [2]]


def test_each_smile_presses_the_key_once(cook, data):
    frames = [sitter(data, "neutral_front")] * 15 + [sitter(data, "smiling_front")] * 15
    assert cook(recipe("A switch"), frames * 2) == ["xdotool key space"] * 2


def test_the_alarm_rings_for_closed_eyes_and_chimes_for_slow_blinks(cook, data):
    video = cv2.VideoCapture(str(data / "clips/fluttering.mp4"))
    grays = [cv2.resize(cv2.cvtColor(video.read()[1], cv2.COLOR_BGR2GRAY), (256, 256)) for _ in range(18)]
    awake, asleep = [grays[0]], [grays[17]]
    assert cook(recipe("A drowsiness"), (awake * 38 + asleep * 2) * 6 + asleep * 20) == ["aplay alarm.wav"]
    assert cook(recipe("A drowsiness"), (awake * 15 + asleep * 8) * 11)[1:] == ["aplay chime.wav"]


def test_the_avatar_gets_bones_and_blend_shapes(cook, hopper):
    with socket.socket(type=socket.SOCK_DGRAM) as avatar:
        avatar.bind(("127.0.0.1", 0))
        avatar.settimeout(10)
        cook(recipe("An avatar").replace("39539", str(avatar.getsockname()[1])), [hopper])
        messages = [timed.message for timed in OscPacket(avatar.recv(9999)).messages]
    assert {"Head", "LeftEye", "Blink_L", "A"} <= {message.params[0] for message in messages[:-1]}


def test_the_servos_turn_towards_the_face(tmp_path, hopper):
    (tmp_path / "a.y4m").write_bytes(y4m([np.pad(hopper[::3, ::3], ((0, 200), (300, 0)))] * 60))
    variables = environment(GPIOZERO_PIN_FACTORY="mock", GPIOZERO_MOCK_PIN_CLASS="mockpwmpin")
    variables |= {"PYTHONPATH": ""} if VENV else {}
    printed = subprocess.check_output([PYTHON, ROOT / "examples/pan_tilt.py", tmp_path / "a.y4m"], env=variables)
    assert printed.splitlines()[::59] == [b"pan +0 tilt +0", b"pan -80 tilt -80"]


def test_the_sample_config_has_every_setting(tmp_path):
    (tmp_path / "c.toml").write_text(
        re.sub(r"(?m)^# (?=\w+ = |\[\[)", "", (ROOT / "examples/fernmark.toml").read_text())
    )
    assert read_config(tmp_path / "c.toml").keys() == SETTINGS.keys()
