"""What the outputs' tests share: a run to open a sink in, a real broker, and a browser."""

import contextlib
import os
import subprocess
from types import SimpleNamespace

from edgeruntime.sinks.mqtt.output import MqttOutput
from edgeruntime.sinks.mqtt.sink import Mqtt
from edgeruntime.sinks.run import Run
from tests.support.processes import is_listening, program, running, wait_until


def live_run(model=None, source_name="camera.y4m"):
    return Run(model, SimpleNamespace(live=True, dropped=0, trouble=""), source_name)


def mqtt_sink(address, run, **settings):
    return Mqtt(MqttOutput(mqtt=address, mqtt_device="a", **settings), run)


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
    """A client that has subscribed to everything, with the `latest` payload of each topic and all that it `heard`."""
    import paho.mqtt.client as paho

    client, latest, messages, subscribed = paho.Client(paho.CallbackAPIVersion.VERSION2), {}, [], []

    def note(_, __, message):
        messages.append((message.topic, message.payload.decode()))
        latest.update(messages[-1:])

    def heard(prefix):
        return [payload for topic, payload in list(messages) if topic.startswith(prefix)]

    client.on_message, client.on_subscribe = note, lambda *_: subscribed.append(True)
    client.connect("127.0.0.1", port)
    client.subscribe("#")
    client.loop_start()
    try:
        wait_until(lambda: subscribed)
        yield SimpleNamespace(publish=client.publish, latest=latest, heard=heard)
    finally:
        client.disconnect()
        client.loop_stop()


def chromium():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --window-size=1200,900"
    for flag in [*flags.split(), *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))
