"""--vmc, as a real VMC library reads it."""

import contextlib
import math

import numpy as np
import pytest
from vmcp import events
from vmcp.facades import on_receive
from vmcp.osc import OSC
from vmcp.osc.backend.osc4py3 import as_eventloop

from benchmarks.processes import free_port
from edgeruntime.face.face import set_rest
from edgeruntime.kernels.shared import head
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.vmc import Vmc
from tests.support.made_faces import made_face
from tests.support.processes import wait_until

STILL = (0, 0, 0, 1)


def face(angles=(0, 0, 0), look=(0, 0), eyes=(1.0, 1.0), **expressions):
    pose = dict(zip(("yaw", "pitch", "roll", "x", "y", "z"), (*angles, 0, 0, 60), strict=True))
    gaze = dict(zip(("yaw", "pitch"), head.gaze(*angles, *look), strict=True))
    expressions = {"mouthSmileLeft": 0, "mouthSmileRight": 0} | expressions
    return made_face(np.zeros((68, 2)), 0.9, 1, eyes, pose=pose, gaze=gaze, expressions=expressions)


@pytest.fixture(scope="module")
def avatar():
    """From the sink's options and a face for each 2 s, to the bones and blend shapes that were applied last."""

    def shown(*faces, **options):
        heard.clear()
        with contextlib.closing(Vmc(f"127.0.0.1:{port}", **options)) as sink:
            for at, own in enumerate(faces):
                sink.send(Report(at, 2.0 * at, 640, 480, [own] if own else []))
        applied = events.BlendShapeApplyEvent
        wait_until(lambda: [osc.run(), sum(isinstance(event, applied) for event in heard) == len(faces)][1])
        bones = {own.joint.value: own.rotation for own in heard if isinstance(own, events.BoneTransformEvent)}
        shapes = {own.key: own.value for own in heard if isinstance(own, events.BlendShapeEvent)}
        return {name: (own.x, own.y, own.z, own.w) for name, own in bones.items()} | shapes

    port, heard, osc = free_port(), [], OSC(as_eventloop)
    with osc.open():
        receiver = osc.create_receiver("127.0.0.1", port, "avatar").open()
        for kind in (events.BoneTransformEvent, events.BlendShapeEvent, events.BlendShapeApplyEvent):
            on_receive(receiver, kind, lambda event: heard.append(event))
        yield shown


@pytest.mark.parametrize(
    ("angles", "expected"),
    [
        ((30, 0, 0), (0, -0.2588, 0, 0.9659)),
        ((0, 20, 0), (-0.1736, 0, 0, 0.9848)),
        ((0, 0, 15), (0, 0, 0.1305, 0.9914)),
        ((30, 20, 15), (-0.1330, -0.2746, 0.0796, 0.9490)),
    ],
)
def test_the_head_turns_and_the_eyes_turn_against_it(avatar, angles, expected):
    shown = avatar(face(angles, look=(30, 0)))
    assert shown["Head"] == pytest.approx(expected, abs=1e-3)
    assert shown["LeftEye"] == shown["RightEye"] == pytest.approx((0, -0.2588, 0, 0.9659), abs=1e-3)


@pytest.mark.parametrize(
    ("doing", "strongest"),
    [
        ({"jawOpen": 0.7}, "A"),
        ({"mouthPucker": 0.9}, "U"),
        ({"mouthPucker": 0.9, "jawOpen": 0.6}, "O"),
        ({"mouthSmileLeft": 0.9, "mouthSmileRight": 0.9}, "Fun"),
        ({"browDownLeft": 0.9, "browDownRight": 0.9}, "Angry"),
        ({"browInnerUp": 0.9}, "Sorrow"),
        ({"eyes": (1.0, 0.0)}, "Blink_L"),
    ],
)
def test_each_preset_has_its_face(avatar, doing, strongest):
    shapes = {name: share for name, share in avatar(face(**doing)).items() if isinstance(share, float)}
    assert (len(shapes), [name for name, share in shapes.items() if share > 0.3]) == (11, [strongest])


def test_other_families_of_names_and_the_mirror(avatar):
    smirk = face(eyes=(math.nan, 0.25), mouthSmileLeft=0.75)
    assert avatar(smirk, names="vrm1")["blinkRight"] == 0.75
    plain, mirrored = avatar(smirk, names="arkit"), avatar(smirk, names="arkit", mirrored=True)
    assert (plain["MouthSmileLeft"], mirrored["MouthSmileRight"], "A" in plain) == (0.75, 0.75, False)


def test_it_measures_from_the_persons_rest_and_rests_without_them(avatar):
    set_rest(worried := face((10, -5, 0), browInnerUp=0.6), {"pose.yaw": 10, "pose.pitch": -5})
    assert avatar(worried)["Head"] == pytest.approx(STILL)
    set_rest(worried, {"expressions.browInnerUp": 0.2})
    assert avatar(worried, names="arkit")["BrowInnerUp"] == pytest.approx(0.5)
    gone = avatar(face((30, 0, 0), jawOpen=1), None)
    assert (gone["Head"], gone["A"]) == (STILL, 0)
