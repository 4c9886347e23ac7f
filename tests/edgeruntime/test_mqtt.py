import contextlib
import json
import signal
import ssl
import subprocess
import tracemalloc

import pytest

from benchmarks.processes import free_port
from edgeruntime import FernmarkError
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.mqtt.broker import Broker, device_id, parse_broker
from tests.support.outputs import live_run, mosquitto, mqtt_sink, subscriber
from tests.support.processes import program, refusal, tracking, wait_until, y4m


def test_two_devices_share_a_broker_with_home_assistant(tmp_path, hopper):
    port, still = free_port(), tmp_path / "still.y4m"
    still.write_bytes(y4m([hopper[::2, ::2]] * 30))
    common = "--source", still, "--replay", "--mqtt", f"mqtt://127.0.0.1:{port}", "--mqtt-device"
    with (
        mosquitto(tmp_path, port),
        subscriber(port) as client,
        tracking(*common, "hall") as hall,
        tracking(*common, "desk", "--mqtt-frames") as desk,
    ):
        latest = client.latest
        wait_until(lambda: {"fernmark/hall/steady", "fernmark/desk/steady", "fernmark/desk/frames"} <= latest.keys())
        state = json.loads(latest["fernmark/hall/state"])
        assert (state["present"], state["faces"], abs(state["yaw"]) < 15) == (True, 1, True)
        assert len(json.loads(latest["fernmark/desk/frames"])["faces"][0]["points"]) == 68
        assert "fernmark/hall/frames" not in latest
        assert json.loads(wait_until(lambda: latest.get("fernmark/hall/event/arrived")))["id"] == 1

        configs = {
            topic: json.loads(payload) for topic, payload in latest.copy().items() if topic.startswith("homeassistant/")
        }
        assert len({config["unique_id"] for config in configs.values()}) == 36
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
            with mosquitto(tmp_path, port), subscriber(port) as client:
                wait_until(lambda: client.heard("home/cams/a/state"))
                wait_until(lambda: client.latest.get("home/cams/a/availability") == "online")


def test_passwords(tmp_path, in_process, monkeypatch):
    port, secret = free_port(), "hunter2 @:/#"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "me", secret], check=True)
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbf" + secret.encode() + b"\r\n")
    words = "track", "--source", "demo", "--no-replay", "--max-frames", 3, "--backend", "numpy", "--mqtt"
    with mosquitto(tmp_path, port, f"password_file {tmp_path / 'users'}"):
        logins = [
            in_process(*words, f"mqtt://me@127.0.0.1:{port}", "--mqtt-password-file", "secret"),
            in_process(*words, f"mqtt://me:{secret}@127.0.0.1:{port}"),
        ]
        monkeypatch.setenv("FERNMARK_MQTT_PASSWORD", secret)
        for done in (*logins, in_process(*words, f"mqtt://me@127.0.0.1:{port}")):
            assert (done.returncode, "publishing" in done.stderr, "hunter2" in done.stderr) == (0, True, False)
        line = refusal(in_process(*words, f"mqtt://me:hunter3@127.0.0.1:{port}"))
    assert "refused the user name or password" in line
    assert "hunter3" not in line


def test_tls_accepts_a_home_made_ca_that_is_named_and_nothing_else(tmp_path, in_process, monkeypatch):
    def openssl(words):
        subprocess.run([program("openssl"), *words.split()], check=True, capture_output=True)

    def logged(host, *words):
        demo = "--source=demo", "--no-replay", "--max-frames=1", "--backend=numpy"
        return in_process("track", *demo, f"--mqtt=mqtts://{host}:{port}", *words).stderr

    def strict_context(**options):  # the default from Python 3.13
        context = default_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    port, default_context = free_port(), ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    (tmp_path / "names").write_text("subjectAltName=IP:127.0.0.1")
    openssl(f"req -x509 {new_key} -subj /CN=home -keyout ca.key -out ca.pem")  # as the guides do: no key usage
    openssl(f"req -x509 {new_key} -subj /CN=other -keyout other.key -out other.pem")
    openssl(f"req {new_key} -subj /CN=broker -keyout broker.key -out broker.csr")
    openssl("x509 -req -in broker.csr -CA ca.pem -CAkey ca.key -CAcreateserial -extfile names -out broker.pem")
    files = f"certfile {tmp_path}/broker.pem", f"keyfile {tmp_path}/broker.key"
    with mosquitto(tmp_path, port, "allow_anonymous true", *files):
        assert "publishing" in logged("127.0.0.1", "--mqtt-ca-file=ca.pem")
        assert "failed TLS: Hostname mismatch" in logged("localhost", "--mqtt-ca-file=ca.pem")
        assert "failed TLS: unable to get local issuer" in logged("127.0.0.1", "--mqtt-ca-file=other.pem")
        assert "failed TLS: unable to get local issuer" in logged("127.0.0.1")


@pytest.mark.parametrize("name", [[], ["--mqtt-device=hall"]])
def test_two_daemons_stay_connected_and_say_that_their_names_clash(tmp_path, name):
    port = free_port()
    words = "--source=demo", "--size=160x120", "--mqtt-rate=20", "--mqtt-frames", f"--mqtt=127.0.0.1:{port}", *name
    with mosquitto(tmp_path, port), subscriber(port) as client, tracking(*words) as first:
        base = first.stderr.readline().decode().split()[-1]
        with tracking(*words) as second:
            frames = f"{base}/frames" if name else f"{base}-2/frames"
            earlier = json.loads(wait_until(lambda: client.latest.get(f"{base}/frames")))["run"]
            wait_until(lambda: sum(earlier not in line for line in client.heard(frames)) > 45)  # a second and a half
            assert "offline" not in client.heard(f"{base}/availability")
            second.terminate()
            second_log = second.stderr.read().decode()
        wait_until(lambda: client.latest[f"{base}/availability"] == "online")  # also after the other has said offline
        first.terminate()
        first_log = first.stderr.read().decode()
    assert "closed the connection" not in first_log + second_log
    assert [log.count("give each its own --mqtt-device") for log in (first_log, second_log)] == [len(name), 1]


def test_a_frozen_broker_is_not_queued_for(tmp_path, numpy_model, hopper):
    port, report = free_port(), Report(0, 0, 1, 1, numpy_model.detect(hopper) * 30)
    with (
        mosquitto(tmp_path, port) as broker,
        subscriber(port) as client,
        contextlib.closing(mqtt_sink(f"127.0.0.1:{port}", live_run(numpy_model), mqtt_frames=True)) as sink,
    ):
        wait_until(lambda: client.heard("fernmark/a/availability"))
        broker.send_signal(signal.SIGSTOP)
        size = len(report.json)
        tracemalloc.start()
        for _ in range(3000):
            sink.send(report)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert sink.missed > 2500
        assert held < 50 * size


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
