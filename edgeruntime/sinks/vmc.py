"""The Virtual Motion Capture protocol, which drives VRM avatars."""

import collections
import math
from collections.abc import Iterator, Mapping

from edgeruntime.api.model import faces_of
from edgeruntime.errors import FernmarkError
from edgeruntime.events.rest import from_rest
from edgeruntime.face.face import Face
from edgeruntime.kernels.shared.head import turned
from edgeruntime.model.outputs import other_side
from edgeruntime.setting import choice, setting, text
from edgeruntime.sinks.addresses import host_and_port
from edgeruntime.sinks.base import Report, Sink
from edgeruntime.sinks.one_face import HOLD_SECONDS, OneFace
from edgeruntime.sinks.osc_bundles import Message, OscSink
from edgeruntime.sinks.output import Output
from edgeruntime.sinks.run import Run

PORT = 39539
_PRESETS = {
    "vrm": ("A", "I", "U", "E", "O", "Blink_L", "Blink_R", "Joy", "Angry", "Sorrow", "Fun"),
    "vrm1": ("aa", "ih", "ou", "ee", "oh", "blinkLeft", "blinkRight", "happy", "angry", "sad", "relaxed"),
}
_FAINT_MOOD = 0.35  # a resting face reads up to about so much, and a mood changes the whole avatar
_WIDE_JAW = 0.6  # of `jawOpen`, for a full vowel


class VmcOutput(Output):
    is_networked = True
    vmc: str = setting(None, text, "HOST:PORT", f"drive a VRM avatar (usual port: {PORT})")
    vmc_names: str = setting("vrm", choice(*_PRESETS, "arkit"), "NAME", "its blend shapes: vrm, vrm1 or arkit")

    def check(self) -> None:
        host_and_port(self.vmc, "--vmc", PORT)

    def open(self, run: Run) -> Iterator[Sink]:
        if not faces_of(run.model).type.has("pose"):
            raise FernmarkError("--vmc needs head pose, which this model cannot give")
        yield Vmc(self.vmc, self.vmc_names, run.is_mirrored)


class Vmc(OscSink):
    """The avatar does as the picture does, so `mirrored` pictures mirror it. Without a face it comes to rest."""

    name = "vmc"

    def __init__(self, address: str, names: str = "vrm", mirrored: bool = False) -> None:
        super().__init__(address, PORT)
        self._presets, self._is_mirrored, self._one = _PRESETS.get(names), mirrored, OneFace()
        self._head, self._eyes, self._seen_at = (0.0, 0.0, 0.0), (0.0, 0.0), -math.inf
        self._shapes: dict[str, float] = {}

    def send(self, report: Report) -> None:
        if face := self._one.choose(report):
            self._seen_at = report.time
            self._follow(face)
        elif report.time - self._seen_at > HOLD_SECONDS or not report.has_frame:
            self._head, self._eyes, self._shapes = (0.0, 0.0, 0.0), (0.0, 0.0), dict.fromkeys(self._shapes, 0.0)
        state: list[Message] = [("/VMC/Ext/OK", (1,), ()), ("/VMC/Ext/T", (), [report.time])]
        bones = {"Head": self._head, "LeftEye": (*self._eyes, 0.0), "RightEye": (*self._eyes, 0.0)}
        state += [("/VMC/Ext/Bone/Pos", (bone,), (0, 0, 0, *quaternion(*angles))) for bone, angles in bones.items()]
        shapes: list[Message] = [("/VMC/Ext/Blend/Val", (name,), [share]) for name, share in self._shapes.items()]
        self.transmit_frame(state, [*shapes, ("/VMC/Ext/Blend/Apply", (), ())])

    def _follow(self, face: Face) -> None:
        values = from_rest(face)
        self._head = values["pose.yaw"], values["pose.pitch"], values["pose.roll"]
        if "gaze.yaw" in values:  # shut eyes stay where they were
            self._eyes = _against_head(values["gaze.yaw"], values["gaze.pitch"], *self._head)
        names = {name: other_side(name) if self._is_mirrored else name for name in face.expressions or ()}
        shapes = {shown: values[f"expressions.{name}"] for name, shown in names.items()}
        # These know the person's usual opening. The avatar's left eye is on the picture's right.
        right, left = face.eyes_open or (1.0, 1.0)
        for name, eyes in (("eyeBlinkLeft", (left, right)), ("eyeBlinkRight", (right, left))):
            shapes[name] = 1 - next((opening for opening in eyes if not math.isnan(opening)), 1.0)
        if self._presets:
            self._shapes = dict(zip(self._presets, _presets(shapes, values.get("mouth_open", 0.0)), strict=True))
        else:
            self._shapes = {name[0].upper() + name[1:]: share for name, share in shapes.items()}


def quaternion(yaw: float, pitch: float, roll: float) -> tuple[float, float, float, float]:
    """x, y, z and w in Unity's axes, for our angles in degrees: qz(roll) qy(-yaw) qx(-pitch)."""
    (cx, sx), (cy, sy), (cz, sz) = (turned(1.0, 0.0, angle / 2) for angle in (-pitch, -yaw, roll))
    return (
        cz * cy * sx - sz * sy * cx,
        cz * sy * cx + sz * cy * sx,
        sz * cy * cx - cz * sy * sx,
        cz * cy * cx + sz * sy * sx,
    )


def _against_head(gaze_yaw: float, gaze_pitch: float, yaw: float, pitch: float, roll: float) -> tuple[float, float]:
    """The inverse of `head.gaze`."""
    level, up = turned(1.0, 0.0, gaze_pitch)
    ahead, right = turned(level, 0.0, gaze_yaw)
    right, down = turned(right, -up, -roll)
    ahead, right = turned(ahead, right, -yaw)
    ahead, up = turned(ahead, -down, -pitch)
    return math.degrees(math.atan2(right, ahead)), math.degrees(math.atan2(up, math.hypot(right, ahead)))


def _presets(arkit: Mapping[str, float], lips_apart: float) -> tuple[float, ...]:
    """In the order of _PRESETS. A receiver adds shapes up, so the vowels share the mouth between them."""
    shapes = collections.defaultdict(float, arkit)

    def both(stem: str) -> float:
        return (shapes[stem + "Left"] + shapes[stem + "Right"]) / 2

    def mood(share: float) -> float:
        return max(share - _FAINT_MOOD, 0) / (1 - _FAINT_MOOD)

    jaw, rounded = min(shapes["jawOpen"] / _WIDE_JAW, 1), max(shapes["mouthPucker"], shapes["mouthFunnel"])
    wide, smile = max(both("mouthStretch"), both("mouthSmile")) * (1 - rounded), mood(both("mouthSmile"))
    vowels = jaw * (1 - rounded - wide), wide * lips_apart * (1 - jaw), rounded * (1 - jaw), jaw * wide, jaw * rounded
    frown, worry = mood(both("browDown")), mood(shapes["browInnerUp"] - both("browOuterUp"))
    moods = smile * jaw, frown * (1 - smile), worry * (1 - smile), smile * (1 - jaw)
    return *vowels, shapes["eyeBlinkLeft"], shapes["eyeBlinkRight"], *moods
