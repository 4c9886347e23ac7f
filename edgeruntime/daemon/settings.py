"""The daemon's settings. Each is declared once, and is both a flag and a key of the config file."""

import argparse
import dataclasses
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeruntime.errors import FernmarkError
from edgeruntime.inference import face
from edgeruntime.inference.checks import MIN_FACE_SIZE
from edgeruntime.inference.model import DEFAULT_MIN_CONFIDENCE, DEFAULT_MIN_SIZE
from edgeruntime.inference.pose import DEFAULT_FIELD_OF_VIEW, POSE_FIELDS
from edgeruntime.kernels.backends import BACKENDS
from edgeruntime.model.scales import MAX_SIDE
from edgeruntime.sources.opening import names_a_file
from edgeruntime.tracking.policy import CLOSED_SECONDS

MQTT_PASSWORD_VARIABLE, HTTP_TOKEN_VARIABLE = "FERNMARK_MQTT_PASSWORD", "FERNMARK_HTTP_TOKEN"
SECRET_VARIABLES = MQTT_PASSWORD_VARIABLE, HTTP_TOKEN_VARIABLE
URL_VARIABLES = {"source": "FERNMARK_SOURCE", "mqtt": "FERNMARK_MQTT"}  # these settings can hold passwords
TEXT_OUTPUTS = ("jsonl", "csv", "events_csv")

Parser = Callable[[Any], Any]  # takes a flag's text or a TOML value; its ValueError completes "NAME must be ..."


def number(kind: type, low: float, high: float) -> Parser:
    def parse(value: Any) -> Any:
        try:
            parsed = float(value)
            if not isinstance(value, bool) and low <= parsed <= high and parsed == kind(parsed):
                return kind(parsed)
        except (TypeError, ValueError, OverflowError):
            pass
        raise ValueError(f"a {'whole ' * (kind is int)}number from {low} to {high}")

    return parse


def choice(*choices: Any) -> Parser:
    def parse(value: Any) -> Any:
        for option in choices:
            if str(value).strip().lower() == str(option):
                return option
        raise ValueError(f"one of {', '.join(map(str, choices))}")

    return parse


def switch(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("true or false")
    return word in ("true", "yes", "on", "1")


def text(value: Any) -> str:
    if type(value) not in (str, int) or value == "" or "\0" in str(value):
        raise ValueError("text that is not empty")
    return str(value)


def path(value: Any) -> Path:
    try:
        return Path(text(value)).expanduser()
    except RuntimeError:
        return Path(value)  # a name that merely begins with a tilde


def frame_size(value: Any) -> tuple[int, int]:
    written = "x".join(map(str, value)) if isinstance(value, list) else str(value)
    match = re.fullmatch(r"\s*([0-9]{1,5})\s*[xX\u00d7*,:]\s*([0-9]{1,5})\s*", written)
    if not match or not all(MIN_FACE_SIZE <= int(side) <= MAX_SIDE for side in match.groups()):
        raise ValueError(f"like 640x480, with sides from {MIN_FACE_SIZE} to {MAX_SIDE}")
    return int(match[1]), int(match[2])


def some_of(choices: tuple[str, ...], fewest: int) -> Parser:
    def parse(value: Any) -> tuple[str, ...]:
        written = " ".join(map(str, value)) if isinstance(value, list) else str(value)
        names = tuple(dict.fromkeys(re.findall(r"[^\s,;]+", written.lower().replace("-", "_"))))
        if len(names) < fewest or not set(names) <= set(choices):
            raise ValueError(f"some of {','.join(choices)}")
        return names

    return parse


def _setting(default: Any, parse: Parser, metavar: str, help: str) -> Any:
    return dataclasses.field(default=default, metadata={"parse": parse, "metavar": metavar, "help": help})


@dataclass(frozen=True)
class Settings:
    source: str | None = _setting(
        None, text, "S", "picamera[:N], /dev/videoN, a URL, a video, a folder, - or demo (default: the first camera)"
    )
    size: tuple[int, int] | None = _setting(None, frame_size, "WxH", "frame size, before rotation (cameras: 640x480)")
    fps: float | None = _setting(None, number(float, 0.01, 1000), "N", "frame rate (default: the file's, or 30)")
    max_fps: float | None = _setting(None, number(float, 0.001, 1000), "N", "skip frames to stay within this rate")
    rotate: int = _setting(0, choice(0, 90, 180, 270), "DEGREES", "turn frames clockwise: 0, 90, 180 or 270")
    mirror: bool = _setting(False, switch, "", "flip frames from left to right, after turning them")
    replay: bool | None = _setting(
        None, switch, "", "play a file or the demo like a camera: at its own pace, without end"
    )
    every_frame: bool = _setting(False, switch, "", "drop no frame even of a live pipe; make the sender wait")
    max_frames: int | None = _setting(None, number(int, 1, 10**15), "N", "stop after this many frames")

    model: Path | None = _setting(None, path, "FILE", "a .fmk model (default: the packaged one)")
    backend: str = _setting("auto", choice(*BACKENDS), "NAME", "auto, numpy or numba; the results are the same")
    min_size: float = _setting(
        DEFAULT_MIN_SIZE, number(float, MIN_FACE_SIZE, MAX_SIDE), "PIXELS", "the smallest face to look for"
    )
    max_faces: int | None = _setting(None, number(int, 1, 10000), "N", "report at most this many faces")
    min_confidence: float = _setting(DEFAULT_MIN_CONFIDENCE, number(float, 0, 1), "P", "leave out less certain faces")
    smooth: bool = _setting(True, switch, "", "smooth the points over time")
    closed_after: float = _setting(
        CLOSED_SECONDS, number(float, 0.01, 3600), "SECONDS", "eyes that stay shut this long give an eyes_closed event"
    )
    fov: float = _setting(
        DEFAULT_FIELD_OF_VIEW,
        number(float, 1, 170),
        "DEGREES",
        "field of view across the longer side, unless the camera tells",
    )
    fov_is_given: bool = False  # then it overrides the camera's

    stdout: bool | None = _setting(
        None, switch, "", "print JSON Lines (default: yes, unless saved to a file, or a service)"
    )
    fields: tuple[str, ...] | None = _setting(
        None, some_of(face.FIELDS, 1), "LIST", f"print and save only these of each face: {', '.join(face.FIELDS)}"
    )
    jsonl: Path | None = _setting(None, path, "FILE", "append JSON Lines to a file")
    jsonl_max_mb: float | None = _setting(
        None, number(float, 0.001, 10**6), "MB", "rotate that file at this size (default: 100 on a live source)"
    )
    csv: Path | None = _setting(None, path, "FILE", "append a table to a file, with a row for each face")
    events_csv: Path | None = _setting(None, path, "FILE", "append a table of blinks, arrivals and other events")
    csv_max_mb: float | None = _setting(
        None, number(float, 0.001, 10**6), "MB", "rotate each table at this size (default: 100 on a live source)"
    )
    record: Path | None = _setting(None, path, "FILE", "save a video with the faces drawn (.mp4, .mkv, .mov, .avi)")
    record_max_mb: float | None = _setting(
        None, number(float, 0.001, 10**6), "MB", "go on in a new video at this size (default: 100 on a live source)"
    )
    http: str | None = _setting(None, text, "[HOST:]PORT", "serve the preview page, events and metrics")
    http_token_file: Path | None = _setting(None, path, "FILE", f"its token (or ${HTTP_TOKEN_VARIABLE})")
    osc: str | None = _setting(None, text, "HOST:PORT", "send FaceOSC's messages (usual port: 8338)")
    opentrack: str | None = _setting(None, text, "HOST:PORT", "send head pose to opentrack (usual port: 4242)")
    opentrack_invert: tuple[str, ...] | None = _setting(
        None, some_of(POSE_FIELDS, 0), "AXES", "axes to invert, such as yaw,x"
    )
    mqtt: str | None = _setting(None, text, "URL", "publish to mqtt[s]://[USER@]HOST[:PORT][/PREFIX]")
    mqtt_password_file: Path | None = _setting(None, path, "FILE", f"its password (or ${MQTT_PASSWORD_VARIABLE})")
    mqtt_ca_file: Path | None = _setting(None, path, "FILE", "certificates to trust, in place of the system's")
    mqtt_device: str | None = _setting(None, text, "NAME", "this device's name (default: host name and a board mark)")
    mqtt_rate: float = _setting(2, number(float, 0.001, 100), "N", "summaries a second")
    presence_hold: float = _setting(
        120, number(float, 0, 86400), "SECONDS", "how long MQTT's presence stays on after the last face"
    )
    mqtt_frames: bool = _setting(False, switch, "", "also publish every frame's JSON")
    mqtt_discovery: bool = _setting(True, switch, "", "announce the sensors to Home Assistant")
    mqtt_discovery_prefix: str = _setting("homeassistant", text, "TOPIC", "where Home Assistant listens")

    @property
    def text_files(self) -> dict[str, Path]:
        """By their settings' names. A file named `-` is standard output, and is left out."""
        return {name: file for name in TEXT_OUTPUTS if (file := getattr(self, name)) and file.name != "-"}

    def field_of_view(self, cameras: float | None) -> float:
        """In degrees: the user's, else the camera's, else the default."""
        return self.fov if self.fov_is_given or cameras is None else cameras


FIELDS = {field.name: field for field in dataclasses.fields(Settings) if field.metadata}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_flags(parser: argparse.ArgumentParser, names: tuple[str, ...] | None = None) -> None:
    """The flags of the named settings, or of all of them and --config."""
    if names is None:
        parser.add_argument(
            "--config", type=Path, metavar="FILE", help="a TOML file of these settings; flags override it"
        )
    for name in names or FIELDS:
        field = FIELDS[name]
        shown = field.default is not None and field.metadata["parse"] is not switch
        options = {
            "default": argparse.SUPPRESS,
            "help": field.metadata["help"] + f" (default: {field.default})" * shown,
        }
        if field.metadata["parse"] is switch:
            parser.add_argument(flag(name), action=argparse.BooleanOptionalAction, **options)
        else:
            parser.add_argument(flag(name), metavar=field.metadata["metavar"], **options)


def given_flags(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: _parsed(name, value, flag(name)) for name, value in vars(arguments).items() if name in FIELDS}


def from_arguments(arguments: argparse.Namespace) -> Settings:
    """Flags override the environment, which overrides the config file."""
    config = getattr(arguments, "config", None)
    urls: dict[str, Any] = {
        name: os.environ[variable] for name, variable in URL_VARIABLES.items() if os.environ.get(variable)
    }
    values = (read_config(config) if config else {}) | urls | given_flags(arguments)
    return Settings(**values, fov_is_given="fov" in values)


def read_config(file: Path) -> dict[str, Any]:
    """The settings in a config file. Relative paths count from its folder, as a service runs elsewhere."""
    from edgeruntime.toml import normal_key, read_toml, unknown_key  # a start without a file is spared the parser

    values: dict[str, Any] = {}
    for key, value in read_toml(file).items():
        name = normal_key(key)
        if isinstance(value, dict):
            raise FernmarkError(f"{file}: there are no sections: remove the line [{key}]")
        if name not in FIELDS:
            raise unknown_key(file, key, FIELDS)
        values[name] = _parsed(name, value, f"{file}: {key}")
        if isinstance(values[name], Path):
            values[name] = file.parent / values[name]
        elif name == "source" and names_a_file(values[name]):
            values[name] = str(file.parent / path(value))
    return values


def _parsed(name: str, value: Any, label: str) -> Any:
    parse = FIELDS[name].metadata["parse"]
    try:
        return parse(value)
    except ValueError as error:
        shown = f", not {value!r}" * (name not in URL_VARIABLES)
        raise FernmarkError(f"{label} must be {error}{shown}") from None
