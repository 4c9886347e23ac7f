"""Opening the outputs that the settings ask for. Each is imported only when asked for, to keep the start quick."""

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from edgeruntime.daemon.clashes import check_files_differ
from edgeruntime.daemon.settings import HTTP_TOKEN_VARIABLE, MQTT_PASSWORD_VARIABLE, Settings
from edgeruntime.daemon.text_outputs import daemons_text_outputs, open_text_output, prints, size_cap
from edgeruntime.errors import FernmarkError
from edgeruntime.files import read_text
from edgeruntime.inference.model import engine_of
from edgeruntime.sinks.base import Background, Sink
from edgeruntime.sinks.status import Status
from edgeruntime.sources.base import Recording

if TYPE_CHECKING:
    from edgeruntime.sinks.mqtt import MqttOptions

_TEXT_BACKLOG, _RECORD_BACKLOG = 32, 8  # they ride out an SD card's pauses


def check_outputs(settings: Settings) -> None:
    """Raise for what is wrong as typed, without opening anything."""
    if settings.mqtt:
        _mqtt_options(settings, settings.mqtt)
    if settings.osc or settings.opentrack:
        from edgeruntime.sinks import addresses, opentrack, osc

        for name, port in (("osc", osc.PORT), ("opentrack", opentrack.PORT)):
            if written := getattr(settings, name):
                addresses.host_and_port(written, f"--{name}", port)
    if settings.http:
        from edgeruntime.sinks.http.sink import checked_address

        checked_address(settings.http, _secret(settings.http_token_file, HTTP_TOKEN_VARIABLE))
    if settings.record:
        from edgeruntime.sinks.record import check_ending

        check_ending(settings.record)
    check_files_differ(settings, prints(daemons_text_outputs(settings)))


def open_sinks(settings: Settings, status: Status, stack: contextlib.ExitStack) -> None:
    """Add them to `status`; `stack` closes them. A recording waits for its outputs, and a live source does not."""
    model, source = status.model, status.source

    def live() -> bool:
        return source.live

    def add(sink: Sink, backlog: int = 0) -> None:
        status.sinks.append(Background(sink, backlog, live) if backlog and not isinstance(source, Recording) else sink)
        stack.callback(status.sinks[-1].close)

    if settings.osc:
        from edgeruntime.sinks.osc import Osc

        add(Osc(settings.osc, model))
    if settings.opentrack:
        from edgeruntime.sinks.opentrack import Opentrack

        if not engine_of(model).measures.has_pose:
            raise FernmarkError("--opentrack needs head pose, which this model cannot give")
        add(Opentrack(settings.opentrack, settings.opentrack_invert or (), settings.mirror))
    if settings.http:
        from edgeruntime.sinks.http.sink import Http

        add(Http(settings.http, _secret(settings.http_token_file, HTTP_TOKEN_VARIABLE), model.scheme, status))
    if settings.mqtt:
        from edgeruntime.sinks.mqtt import Mqtt

        add(Mqtt(_mqtt_options(settings, settings.mqtt), engine_of(model).measures, live))
    for output in daemons_text_outputs(settings):  # before the recording, which takes whatever name is free
        add(open_text_output(output, settings, model, live, batch=isinstance(source, Recording)), _TEXT_BACKLOG)
    if settings.record:
        from edgeruntime.sinks.record import Recorder

        add(Recorder(settings.record, model.scheme, size_cap(settings.record_max_mb, live)), _RECORD_BACKLOG)


def _mqtt_options(settings: Settings, url: str) -> "MqttOptions":
    from edgeruntime.sinks.broker import checked_topic, default_device_name, parse_broker
    from edgeruntime.sinks.mqtt import MqttOptions

    broker = parse_broker(url, _secret(settings.mqtt_password_file, MQTT_PASSWORD_VARIABLE))
    if settings.mqtt_ca_file and not broker.tls:
        raise FernmarkError("--mqtt-ca-file is for TLS: begin the address with mqtts://")
    prefix = (
        checked_topic(settings.mqtt_discovery_prefix, "--mqtt-discovery-prefix") if settings.mqtt_discovery else None
    )
    device = settings.mqtt_device or default_device_name()
    return MqttOptions(
        broker, device, settings.mqtt_rate, settings.mqtt_frames, prefix, settings.mqtt_ca_file, settings.presence_hold
    )


def _secret(file: Path | None, variable: str) -> str | None:
    """From the file, without the white space that editors and `echo` put round it, or else from the environment."""
    if file is None:
        return os.environ.get(variable) or None
    secret = read_text(file, 1 << 20).strip()
    if not secret or "\n" in secret or len(secret) > 4096:
        raise FernmarkError(f"{file}: must hold the secret alone, on one line")
    return secret
