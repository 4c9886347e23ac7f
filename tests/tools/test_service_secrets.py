"""Passwords reach the service, and never its unit."""

import os
import shlex
import subprocess

import pytest

from tests.support.processes import FERNMARK, environment, fernmark, refusal
from tests.tools.test_service import install, setting


@pytest.mark.parametrize("as_variable", [False, True])
@pytest.mark.parametrize(
    ("key", "address"),
    [
        ("mqtt", "me:hunter2@127.0.0.1"),
        ("mqtt", "me/home:hunter2@127.0.0.1/faces"),
        ("source", "rtsp://127.0.0.1:7447/hunter2"),
        ("source", "http://127.0.0.1/video?pw=hunter2"),
    ],
)
def test_an_address_with_a_secret_goes_to_the_closed_file(tmp_path, key, address, as_variable):
    variable = f"FERNMARK_{key.upper()}"
    unit = install(tmp_path, env={variable: address}) if as_variable else install(tmp_path, f"--{key}", address)
    assert "hunter2" not in unit
    assert setting(unit, "EnvironmentFile") == str(tmp_path / "fernmark.env")
    assert f'{variable}="{address}"\n' in (tmp_path / "fernmark.env").read_text()


@pytest.mark.parametrize("flag", ["--source", "--mqt"])
def test_a_mistyped_address_is_refused_without_its_password(tmp_path, flag):
    assert "hunter2" not in refusal(fernmark("install-service", "--unit-dir", tmp_path, f"{flag}=me:hunter2@127.0.0.1"))
    assert list(tmp_path.iterdir()) == []


def test_plain_variables_become_flags_unless_a_flag_overrides_them(tmp_path):
    variables = {"FERNMARK_SOURCE": "clip.y4m", "FERNMARK_MQTT": "me:hunter2@127.0.0.1"}
    unit = install(tmp_path, "--mqtt", "127.0.0.1:1884", env=variables, cwd=tmp_path)
    assert shlex.split(setting(unit, "ExecStart"))[3:] == [f"--source={tmp_path}/clip.y4m", "--mqtt=127.0.0.1:1884"]
    assert not (tmp_path / "fernmark.env").exists()


@pytest.mark.skipif(not os.path.exists("/proc/self/environ"), reason="needs /proc")
@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("FERNMARK_MQTT_PASSWORD", "hunter2", ["--mqtt", "me@127.0.0.1"]),
        ("FERNMARK_HTTP_TOKEN", "hunter2-token-of-some-length", ["--http", "8080"]),
        ("FERNMARK_SOURCE", "rtsp://me:hunter2@127.0.0.1", []),
        ("FERNMARK_MQTT", "me:hunter2@127.0.0.1", []),
    ],
)
def test_what_sudo_removed_is_named(tmp_path, variable, value, words):
    sudo = tmp_path / "sudo"  # like the real one, it stays as the parent and passes on a cleaned environment
    sudo.write_text(f'#!/bin/sh\nenv -u {variable} SUDO_USER=root "$@"\nexit $?\n')
    sudo.chmod(0o755)
    command = [sudo, *FERNMARK, "install-service", "--unit-dir", tmp_path, *words]
    message = refusal(subprocess.run(command, env=environment(**{variable: value}), capture_output=True, text=True))
    assert f"sudo --preserve-env={variable} " in message
    assert "hunter2" not in message
    assert list(tmp_path.iterdir()) == [sudo]


def test_under_sudo_a_user_needs_a_password_and_the_installed_one_is_kept(tmp_path):
    install(tmp_path, "--mqtt", "me@127.0.0.1", env={"SUDO_USER": "root", "FERNMARK_MQTT_PASSWORD": "hunter2"})
    again = fernmark("install-service", "--unit-dir", tmp_path, "--mqtt", "me@127.0.0.1", env={"SUDO_USER": "root"})
    assert "--preserve-env=FERNMARK_MQTT_PASSWORD" in refusal(again)
    assert "hunter2" in (tmp_path / "fernmark.env").read_text()
    install(tmp_path, "--mqtt", "me:@127.0.0.1", env={"SUDO_USER": "root"})
    assert "hunter2" not in (tmp_path / "fernmark.env").read_text()
