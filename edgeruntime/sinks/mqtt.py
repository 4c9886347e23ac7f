"""MQTT: each event at once, a summary at a modest rate, whole frames on request, and whether the tracker is online."""

import collections
import contextlib
import json
import logging
import math
import ssl
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeruntime.errors import FernmarkError, require
from edgeruntime.inference.face import Face
from edgeruntime.inference.measures import Measures
from edgeruntime.inference.pose import POSE_FIELDS
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.broker import Broker, device_id
from edgeruntime.sinks.home_assistant import discovery_messages
from edgeruntime.sinks.one_face import OneFace
from edgeruntime.sinks.status import SourceWatcher
from edgeruntime.sinks.steady import SteadySummary

log = logging.getLogger("fernmark")
_UNSENT_LIMIT = 32  # paho would queue without end for a broker that has stopped reading
_UNSENT_EVENT_LIMIT = 256  # higher, so that summaries and frames cannot crowd events out
_EVENT_SECONDS = 5.0  # an event waits this long for the broker; any later, it would switch things at a wrong moment
_KEEPALIVE_SECONDS = 10
_BLIND_SECONDS = 5.0  # without frames; then "nobody is there" would be a guess, so we go offline
_WRONG_LOGIN = (134, 135)


@dataclass(frozen=True)
class MqttOptions:
    broker: Broker
    device: str
    rate: float = 2.0  # summaries a second
    frames: bool = False
    discovery_prefix: str | None = "homeassistant"
    ca_file: Path | None = None
    presence_hold: float = 120  # seconds for which someone counts as present after their face was last seen


class Mqtt(SourceWatcher):
    """paho's thread connects, reconnects and writes; `send` only queues."""

    name = "mqtt"

    def __init__(self, options: MqttOptions, measures: Measures, live: Callable[[], bool]) -> None:
        paho = require("paho.mqtt.client", "mqtt", "--mqtt")
        if not hasattr(paho, "CallbackAPIVersion"):
            raise FernmarkError("--mqtt needs paho-mqtt 2 or later: install the 'mqtt' extra")
        broker, identity = options.broker, device_id(options.device)
        self._options, self._live, self._topic = options, live, f"{broker.prefix}/{identity}"
        prefix = options.discovery_prefix
        self._discovery = discovery_messages(prefix, identity, options.device, self._topic, measures) if prefix else {}
        self._one, self._steady = OneFace(), SteadySummary()
        self._unsent: collections.deque[Any] = collections.deque()
        self._events: collections.deque[tuple[float, dict[str, Any]]] = collections.deque()  # with when each expires
        self._summarised_at, self._face_at, self._was_present = -math.inf, -math.inf, False
        self._blind_at, self._blind = time.monotonic() + _BLIND_SECONDS, False
        self._trouble, self._ever_connected, self._refusal = "", False, ""
        self._tried, self._interrupted = threading.Event(), False

        self._client = client = paho.Client(
            paho.CallbackAPIVersion.VERSION2, f"{broker.prefix}-{identity}".replace("/", "-")
        )
        if broker.user:
            client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            try:
                client.tls_set_context(ssl.create_default_context(cafile=options.ca_file))
            except OSError as error:
                raise FernmarkError(
                    f"{options.ca_file}: not a readable file of PEM certificates ({error.strerror})"
                ) from None
        client.will_set(f"{self._topic}/availability", "offline", 1, True)
        client.connect_timeout = 2
        client.reconnect_delay_set(1, 2)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_disconnect, client.on_message = self._on_disconnect, self._on_message
        client.connect_async(broker.host, broker.port, _KEEPALIVE_SECONDS)
        client.loop_start()
        if not live():
            self._tried.wait(1.5)  # or a short clip would be over before the broker has answered

    def send(self, report: Report) -> None:
        now = time.monotonic()
        self._blind_at = max(self._blind_at, now + _BLIND_SECONDS)
        self._events.extend((now + _EVENT_SECONDS, event) for event in report.events)
        self.idle()
        face = self._one.choose(report)
        self._face_at = report.time if report.faces else self._face_at
        present = report.time - self._face_at <= self._options.presence_hold
        summary = {"present": present, "faces": len(report.faces)} | _summary(face)
        self._steady.update(summary, report.time)
        if present != self._was_present or report.time - self._summarised_at >= 1 / self._options.rate - 1e-3:
            self._summarised_at, self._was_present = report.time, present
            self._offer("state", json.dumps(summary | _gaze(face)))
            self._offer("steady", json.dumps(self._steady.shown()))
        if self._options.frames:
            self._offer("frames", report.json)

    def expect_frame_within(self, seconds: float) -> None:
        self._blind_at = time.monotonic() + max(seconds, _BLIND_SECONDS)
        self.idle()

    def idle(self) -> None:
        if self._refusal:
            raise FernmarkError(self._refusal)
        blind = time.monotonic() > self._blind_at
        if blind != self._blind:
            self._blind = blind
            self._announce_availability()
        self._pass_events_on()

    def interrupt(self) -> None:
        self._interrupted = True

    def close(self) -> None:
        self._client.on_disconnect = self._client.on_connect_fail = None
        self._pass_events_on()
        self.missed += len(self._events)
        with contextlib.suppress(RuntimeError, ValueError):  # not connected
            self._client.publish(f"{self._topic}/availability", "offline", 1, True).wait_for_publish(0.3)
        self._client.disconnect()

    def _pass_events_on(self) -> None:
        """They wait for a connection, as the first `arrived` is often sooner than the broker's answer."""
        while self._events:
            expiry, event = self._events[0]
            if time.monotonic() > expiry:
                self.missed += 1
            elif self._tried.is_set() and self._client.is_connected() and self._backlog() < _UNSENT_EVENT_LIMIT:
                payload = json.dumps(event | {"event_type": event["type"]})  # Home Assistant's name for it
                self._unsent.append(self._client.publish(f"{self._topic}/event/{event['type']}", payload))
            else:
                return
            self._events.popleft()

    def _offer(self, leaf: str, payload: str | bytes) -> None:
        deadline = time.monotonic() + (
            0 if self._live() or self.missed else 1
        )  # a recording waits for a healthy broker
        while self._backlog() >= _UNSENT_LIMIT and time.monotonic() < deadline and not self._interrupted:
            time.sleep(0.001)
        if self._client.is_connected() and self._backlog() < _UNSENT_LIMIT:
            self._unsent.append(self._client.publish(f"{self._topic}/{leaf}", payload))
        else:
            self.missed += 1

    def _backlog(self) -> int:
        while self._unsent and (self._unsent[0].rc or self._is_published(self._unsent[0])):
            self.missed += bool(self._unsent.popleft().rc)
        if not self._client.is_connected():
            self.missed += len(self._unsent)
            self._unsent.clear()
        return len(self._unsent)

    @staticmethod
    def _is_published(message: Any) -> bool:
        try:
            return message.is_published()
        except (RuntimeError, ValueError):  # the connection broke just now
            return True

    def _announce_availability(self) -> None:
        if self._client.is_connected():
            self._client.publish(f"{self._topic}/availability", "offline" if self._blind else "online", retain=True)

    def _announce(self) -> None:
        for topic, payload in self._discovery.items():
            self._client.publish(topic, payload, retain=True)
        self._announce_availability()
        self._summarised_at = -math.inf

    def _on_connect(self, client: Any, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        broker = self._options.broker
        if not reason.is_failure:
            log.info("%s: publishing under %s", broker, self._topic)
            self._trouble, self._ever_connected = "", True
            if self._discovery:
                client.subscribe(f"{self._options.discovery_prefix}/status")
            self._announce()
        elif reason.value in _WRONG_LOGIN and not self._ever_connected:
            self._trouble = self._refusal = f"{broker} refused the user name or password"
        else:
            self._complain(f"refused the connection: {reason}")
        self._tried.set()

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error, and passes none
        cause = getattr(error, "verify_message", None) or getattr(error, "strerror", None) or error
        self._complain(f"{'failed TLS' if isinstance(error, ssl.SSLError) else 'is unreachable'}: {cause}")
        self._tried.set()

    def _on_disconnect(self, *_: Any) -> None:
        if not self._trouble:
            self._complain("closed the connection" + " (does it want mqtts://?)" * (not self._ever_connected))
        self._tried.set()

    def _on_message(self, client: Any, _: Any, message: Any) -> None:
        if message.payload == b"online" and not message.retain:  # Home Assistant has restarted
            self._announce()

    def _complain(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            log.warning("%s %s; retrying", self._options.broker, trouble)


def _summary(face: Face | None) -> dict[str, Any]:
    pose, eyes = (face and face.pose) or {}, (face and face.eyes_open) or (None, None)
    shares = {"confidence": face and face.confidence, "left_eye_open": eyes[0], "right_eye_open": eyes[1]}
    shares |= {"mouth_open": face and face.mouth_open, "closed_share": face and face.closed_share}
    angles = {name: _rounded(pose.get(name), 1) for name in POSE_FIELDS}
    return {"id": face and face.id} | angles | {name: _rounded(share, 2) for name, share in shares.items()}


def _gaze(face: Face | None) -> dict[str, float | None]:
    """Apart from the summary, which is made for every frame: the model works out a gaze only when it is read."""
    gaze = (face and face.gaze) or {}
    return {f"gaze_{name}": _rounded(gaze.get(name), 1) for name in ("yaw", "pitch")}


def _rounded(value: Any, decimals: int) -> float | None:
    """JSON has no NaN, which is what a covered eye reads."""
    return round(value, decimals) if value is not None and math.isfinite(value) else None
