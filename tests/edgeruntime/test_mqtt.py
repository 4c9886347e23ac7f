import contextlib
import json
import os
import signal
import subprocess

import paho.mqtt.client as paho
import pytest

from edgeruntime import FernmarkError
from edgeruntime.inference.model import engine_of
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.broker import Broker, device_id, parse_broker
from edgeruntime.sinks.mqtt import Mqtt, MqttOptions
from tests.support.processes import fernmark, free_port, is_listening, program, refusal, running, tracking, wait_until


@contextlib.contextmanager
def mosquitto(folder, port, *lines):
    user = ["user root"] if os.geteuid() == 0 else []  # so that it can read the test's files
    (folder / "broker.conf").write_text(
        "\n".join([*user, f"listener {port} 127.0.0.1", *(lines or ["allow_anonymous true"]), ""])
    )
    with running(program("mosquitto"), "-c", folder / "broker.conf", stderr=subprocess.DEVNULL) as broker:
        wait_until(lambda: is_listening(port))
        yield broker


@contextlib.contextmanager
def subscriber(port):
    """A client, and the latest payload of each topic."""
    client, latest = paho.Client(paho.CallbackAPIVersion.VERSION2), {}
    client.on_message = lambda _, __, message: latest.update({message.topic: message.payload.decode()})
    client.connect("127.0.0.1", port)
    client.subscribe("#")
    client.loop_start()
    try:
        yield client, latest
    finally:
        client.disconnect()
        client.loop_stop()


def test_two_devices_share_a_broker_with_home_assistant(tmp_path):
    port = free_port()
    common = "--source", "demo", "--mqtt", f"mqtt://127.0.0.1:{port}", "--mqtt-device"
    with (
        mosquitto(tmp_path, port),
        subscriber(port) as (client, latest),
        tracking(*common, "hall") as hall,
        tracking(*common, "desk", "--mqtt-frames") as desk,
    ):
        wait_until(lambda: {"fernmark/hall/steady", "fernmark/desk/steady", "fernmark/desk/frames"} <= latest.keys())
        state = json.loads(latest["fernmark/hall/state"])
        assert (state["present"], state["faces"], abs(state["yaw"]) < 15) == (True, 1, True)
        assert len(json.loads(latest["fernmark/desk/frames"])["faces"][0]["points"]) == 68
        assert "fernmark/hall/frames" not in latest
        assert json.loads(wait_until(lambda: latest.get("fernmark/hall/event/arrived")))["id"] == 1

        configs = {
            topic: json.loads(payload) for topic, payload in latest.items() if topic.startswith("homeassistant/")
        }
        assert len({config["unique_id"] for config in configs.values()}) == 34
        for topic, config in configs.items():
            key = topic.split("/")[-2]
            if topic.startswith("homeassistant/event/"):
                assert (config["event_types"], config["state_topic"].split("/")[2:]) == ([key], ["event", key])
            else:
                assert f"value_json.{key}" in config["value_template"]
                assert key in json.loads(latest[config["state_topic"]])
            assert latest[config["availability_topic"]] == "online"
        latest.clear()
        client.publish("homeassistant/status", "online")
        wait_until(lambda: configs.keys() <= latest.keys())

        hall.kill()
        desk.terminate()
        wait_until(
            lambda: latest.get("fernmark/hall/availability") == latest.get("fernmark/desk/availability") == "offline"
        )
        assert desk.wait(10) == 0


def test_it_starts_without_the_broker_and_outlives_its_restarts(tmp_path):
    port = free_port()
    program("mosquitto")
    with tracking("--source", "demo", "--mqtt", f"127.0.0.1:{port}/home/cams", "--mqtt-device", "a") as daemon:
        assert b"unreachable: Connection refused; retrying" in daemon.stderr.readline()
        for _ in range(2):
            with mosquitto(tmp_path, port), subscriber(port) as (_, latest):
                wait_until(lambda: "home/cams/a/state" in latest and latest.get("home/cams/a/availability") == "online")


def test_passwords(tmp_path):
    port, secret = free_port(), "hunter2 @:/#"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "me", secret], check=True)
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbf" + secret.encode() + b"\r\n")
    words = "track", "--source", "demo", "--no-replay", "--max-frames", 3, "--backend", "numpy", "--mqtt"
    with mosquitto(tmp_path, port, f"password_file {tmp_path / 'users'}"):
        for done in (
            fernmark(*words, f"mqtt://me@127.0.0.1:{port}", "--mqtt-password-file", tmp_path / "secret"),
            fernmark(*words, f"mqtt://me@127.0.0.1:{port}", env={"FERNMARK_MQTT_PASSWORD": secret}),
            fernmark(*words, f"mqtt://me:{secret}@127.0.0.1:{port}"),
        ):
            assert (done.returncode, "publishing" in done.stderr, "hunter2" in done.stderr) == (0, True, False)
        line = refusal(fernmark(*words, f"mqtt://me:hunter3@127.0.0.1:{port}"))
    assert "refused the user name or password" in line
    assert "hunter3" not in line


def test_tls_checks_the_certificate(tmp_path):
    port, key, certificate = free_port(), tmp_path / "key.pem", tmp_path / "cert.pem"
    request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-days",
        "2",
        "-subj",
        "/CN=test",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run([program("openssl"), *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    words = "--source", "demo", "--mqtt", f"mqtts://127.0.0.1:{port}"
    with mosquitto(tmp_path, port, "allow_anonymous true", f"certfile {certificate}", f"keyfile {key}"):
        with tracking(*words, "--mqtt-ca-file", certificate) as daemon:
            assert b"publishing" in daemon.stderr.readline()
        with tracking(*words) as daemon:
            assert b"failed TLS: self" in daemon.stderr.readline()


def test_a_frozen_broker_is_not_queued_for(tmp_path, model, hopper):
    port, faces = free_port(), model.detect(hopper) * 30
    with mosquitto(tmp_path, port) as broker:
        sink = Mqtt(
            MqttOptions(parse_broker(f"127.0.0.1:{port}"), "a", frames=True), engine_of(model).measures, lambda: True
        )
        wait_until(sink._client.is_connected)
        broker.send_signal(signal.SIGSTOP)
        report = Report(0, 0, 1, 1, faces)
        for _ in range(3000):
            sink.send(report)
        assert sink.missed > 2500
        assert len(sink._client._out_packet) < 50
        sink.close()


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("broker", Broker("broker", 1883, False, "fernmark")),
        ("MQTTS://me:a%40b@Broker/home/", Broker("broker", 8883, True, "home", "me", "a@b")),
        (" mqtt://[::1]:99 ", Broker("::1", 99, False, "fernmark")),
    ],
)
def test_broker_addresses(url, expected):
    assert parse_broker(url) == expected


def test_names_stay_text_in_topics():
    names = ["a/b", "a+b", "a#b", "a b", "a_b", "küche"]
    assert len(set(map(device_id, names))) == len(names)
    assert not set("".join(map(device_id, names))) & set("/+# ü")
    with pytest.raises(FernmarkError, match="cannot hold"):
        parse_broker("mqtt://broker/home/#")
