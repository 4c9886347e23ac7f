"""Events, gaze and expressions on their way to MQTT and OSC."""

import contextlib
import json
import math
import socket
import time
from types import SimpleNamespace

import pytest
from pythonosc.osc_bundle import OscBundle

from benchmarks.processes import free_port
from edgeruntime.model.outputs import EXPRESSIONS
from edgeruntime.sinks import run as run_module
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.mqtt import sink as mqtt
from edgeruntime.sinks.osc import Osc
from tests.support.made_faces import changed_face
from tests.support.outputs import live_run, mosquitto, mqtt_sink, subscriber
from tests.support.processes import fernmark, succeeded, wait_until

BLINK = {"type": "blink", "id": 1, "time": 2.0, "duration": 0.25}


@pytest.fixture
def face(numpy_model, hopper):
    face = numpy_model.locate(hopper, (170, 155, 355, 330), starts=1)
    return changed_face(face, id=1, gaze=None, expressions=None)


@pytest.fixture
def broker(tmp_path, numpy_model):
    """`open` gives a sink of `run` on a real broker, and `heard` the payloads of a topic under the device's."""
    port = free_port()

    def open_sink(run=None, **settings):
        sink = mqtt_sink(f"127.0.0.1:{port}", run or live_run(numpy_model), **settings)
        return stack.enter_context(contextlib.closing(sink))

    with mosquitto(tmp_path, port), subscriber(port) as client, contextlib.ExitStack() as stack:
        yield SimpleNamespace(open=open_sink, heard=lambda leaf: client.heard(f"fernmark/a/{leaf}"))


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(**vars(time) | {"now": 0.0, "monotonic": lambda: clock.now})
    for module in (mqtt, run_module):
        monkeypatch.setattr(module, "time", clock)
    return clock


def test_no_event_is_lost_to_the_rate_to_frames_or_to_a_connection_still_opening(broker, face, clock):
    sink = broker.open(mqtt_rate=0.01, mqtt_frames=True)
    events = [{"type": "arrived", "id": 1, "time": 0}, *(BLINK | {"id": id} for id in range(400))]
    for index, event in enumerate(events):
        sink.send(Report(index, index / 30, 512, 600, [face], events=[event]))
    wait_until(lambda: sink.idle() or len(broker.heard("event/")) == len(events))
    assert list(map(json.loads, broker.heard("event/"))) == [event | {"event_type": event["type"]} for event in events]
    assert len(broker.heard("event/blink")) == 400

    sink.send(Report(401, 14, 512, 600, [], events=[BLINK | {"type": "yawn"}]))
    wait_until(lambda: broker.heard("event/yawn"))  # without another call


def test_an_event_is_not_delivered_long_after_it_happened(numpy_model, clock):
    with contextlib.closing(mqtt_sink(f"127.0.0.1:{free_port()}", live_run(numpy_model))) as sink:
        sink.send(Report(0, 0, 1, 1, [], events=[BLINK]))
        missed = sink.missed
        clock.now = 4
        sink.idle()
        assert sink.missed == missed
        clock.now = 6
        sink.idle()
        assert sink.missed == missed + 1


def test_the_summary_has_gaze_and_the_closed_share_and_never_nan(broker, face):
    sink = broker.open()
    wait_until(lambda: broker.heard("availability"))
    face = changed_face(face, eyes_open=(math.nan, 0.8), closed_share=0.123, gaze={"yaw": -12.34, "pitch": 5.0})
    sink.send(Report(0, 0, 512, 600, [face]))
    face = changed_face(face, gaze=None)
    sink.send(Report(1, 1, 512, 600, [face]))
    wait_until(lambda: len(broker.heard("steady")) == 2)
    first, second = (json.loads(text, parse_constant=pytest.fail) for text in broker.heard("state"))
    names = "left_eye_open", "right_eye_open", "closed_share", "gaze_yaw", "gaze_pitch"
    assert [first[name] for name in names] == [None, 0.8, 0.12, -12.3, 5.0]
    assert [second[name] for name in names] == [None, 0.8, 0.12, None, None]
    assert json.loads(broker.heard("steady")[0], parse_constant=pytest.fail)["left_eye_open"] is None


def test_frames_that_max_fps_skips_keep_it_online_and_a_stall_does_not(broker, clock, numpy_model):
    sink = broker.open(run := live_run(numpy_model))
    wait_until(lambda: broker.heard("availability"))
    for index in range(150):  # a camera at 5 fps, of which a frame in ten seconds is tracked
        clock.now = index / 5
        run.note_arrival()
        if index % 50 == 0:
            sink.send(Report(index, clock.now, 1, 1, []))
        sink.idle()
    clock.now += 5.1
    sink.idle()
    wait_until(lambda: "offline" in broker.heard("availability"))
    run.note_arrival()
    sink.send(Report(150, clock.now, 1, 1, []))
    wait_until(lambda: len(broker.heard("state")) == 4)
    assert broker.heard("availability") == ["online", "offline", "online"]


def osc(model, faces, events=()):
    """The datagrams of one frame, and their messages as (address, *values)."""
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(5)
        with contextlib.closing(Osc(f"127.0.0.1:{receiver.getsockname()[1]}", model)) as sink:
            sink.send(Report(0, 0, 512, 600, faces, events=events))
            sink.transmit(b"end")
        datagrams = list(iter(lambda: receiver.recv(9999), b"end"))
    return datagrams, [(message.address, *message.params) for each in datagrams for message in OscBundle(each)]


def test_osc_carries_everyones_events_even_with_no_face_in_view(numpy_model):
    events = [
        BLINK,
        BLINK | {"id": 2},
        BLINK | {"type": "wink", "eye": "left"},
        {"type": "arrived", "id": 3, "time": 2},
    ]
    assert osc(numpy_model, [], events)[1] == [
        ("/found", 0),
        ("/event/blink", 1, 0.25),
        ("/event/blink", 2, 0.25),
        ("/event/wink", 1, 0.25, "left"),
        ("/event/arrived", 3, 0.0),
    ]


def test_osc_has_gaze_and_expressions_where_the_model_does_in_datagrams_that_fit_a_packet(numpy_model, face):
    plain = osc(numpy_model, [face])[1]
    assert {message[0].split("/")[1] for message in plain} == {"found", "pose", "gesture", "raw"}
    shares = dict.fromkeys(sorted(EXPRESSIONS), 0.5)
    face = changed_face(face, gaze={"yaw": 20.0, "pitch": -5.0}, closed_share=0.25, expressions=shares)
    datagrams, messages = osc(numpy_model, [face])
    expressions = [(f"/expression/{name}", 0.5) for name in sorted(EXPRESSIONS)]
    assert messages == [*plain, ("/closed_share", 0.25), ("/gaze", 20.0, -5.0), *expressions]
    assert max(map(len, datagrams)) <= 1400


def test_osc_leaves_out_what_is_not_a_number(numpy_model, face):
    face = changed_face(
        face, eyes_open=(math.nan, math.nan), gaze={"yaw": 1, "pitch": 0}, expressions={"mouthPucker": 0.5}
    )
    messages = osc(numpy_model, [face])[1]
    assert all(math.isfinite(value) for message in messages for value in message[1:])
    assert messages[-1] == ("/expression/mouthPucker", 0.5)


def test_a_rules_events_are_published_and_have_entities(tmp_path):
    (tmp_path / "c.toml").write_text('[[rule]]\nname = "near"\nwhen = { "pose.z" = { below = 500 } }')
    port = free_port()
    with mosquitto(tmp_path, port), subscriber(port) as client:
        words = "--mqtt", f"127.0.0.1:{port}", "--mqtt-device=a", "--config", tmp_path / "c.toml"
        succeeded(fernmark("track", "--source=demo", "--no-replay", "--max-frames=3", *words))
        for name in ("near", "near_ended"):
            entity = json.loads(
                wait_until(lambda name=name: client.heard(f"homeassistant/event/fernmark_a/{name}/"))[0]
            )
            payload = wait_until(lambda entity=entity: client.latest.get(entity["state_topic"]))
            assert [json.loads(payload)["event_type"]] == entity["event_types"] == [name]
