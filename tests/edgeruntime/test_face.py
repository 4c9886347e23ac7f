"""numba writes a fitted face's JSON without making its fields. The fields themselves are the reference."""

import concurrent.futures
import dataclasses
import functools
import itertools
import math

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import clips
from benchmarks.bench import Bench
from edgeruntime import Face, Model, Tracker
from edgeruntime.inference.engine import Engine
from edgeruntime.inference.face import FIELDS
from edgeruntime.inference.model import engine_of
from edgeruntime.inference.pose import View
from edgeruntime.kernels import text_numba
from edgeruntime.model.arrays import Network
from edgeruntime.model.fmk import read_model
from edgeruntime.model.scales import PIXEL, UNIT
from tests.support.faces import HOPPER_BOX
from tests.support.processes import RESEARCH_MODEL
from tests.support.random_models import random_model, with_more_cascades

COMPILED = {"points", "sigma", "occlusion", "pose", "mouth_open", "irises", "expressions", "attributes"}


def without(data, *cascades):
    return dataclasses.replace(
        data,
        cascades={name: own for name, own in data.cascades.items() if name not in cascades},
        outputs=tuple(output for output in data.outputs if output.cascade not in cascades),
    )


def with_a_network_for_occlusion(data):
    rng, points = np.random.default_rng(0), data.scheme.points
    network = Network(rng.integers(-UNIT, UNIT, (2 * points + 1, 200)), rng.integers(-400, 400, (201, points)))
    occlusion = dataclasses.replace(data.cascades["occlusion"], network=network)
    return dataclasses.replace(data, cascades=data.cascades | {"occlusion": occlusion})


MODELS = {
    "packaged": read_model,
    "research": lambda: read_model(RESEARCH_MODEL),
    "some points": lambda: dataclasses.replace(read_model(), reported=np.array([45, 8, 36, 30])),
    "rigid pose": lambda: dataclasses.replace(read_model(), pose=None),
    "no pose": lambda: dataclasses.replace(read_model(), pose=None, shape_3d=None),
    "no lids or occlusion": lambda: without(read_model(), "eyes", "occlusion"),
    "points alone": lambda: random_model(calibration=None),
    "random": lambda: with_a_network_for_occlusion(with_more_cascades(random_model())),
}


@functools.cache
def engines(name):
    data = MODELS[name]()
    return Engine(data, "numba"), Engine(data, "numpy")


def was_compiled(face):
    return COMPILED.isdisjoint(vars(face))


def twins(name, gray, box, shift=(0, 0), view=None):
    """The same face on numba and on numpy, moved by whole pixels after its fit."""
    faces = []
    for engine in engines(name):
        fit = engine.locate(gray, box, 1)
        fit.pixels = engine.readings.pixels(gray, fit.state)
        engine.data.layout.axes(fit.state)[:] += np.array(shift, np.int32)[:, None] * PIXEL
        faces.append(engine.face(gray, fit, view or View(*gray.shape)))
    return faces


@pytest.mark.parametrize("name", MODELS)
def test_faces_in_and_beyond_small_and_huge_frames_have_the_same_json(hopper, name):
    rng, compiled = np.random.default_rng(0), []
    places = [
        ((0, 0), View(600, 512, 100)),
        ((-250, 0), None),
        ((-3000, -260), None),
        ((260, 350), None),
        ((16000, 9000), View(16384, 16384, 20.5)),
    ]
    for (shift, view), _ in itertools.product(places, range(8)):
        fast, plain = twins(name, hopper, tuple(rng.normal(HOPPER_BOX, 25)), shift, view)
        fields = [field for field in FIELDS if field not in ("eyes_open", "gaze")]  # they may read the points
        assert fast.to_json(fields) == plain.to_json(fields)
        compiled.append(was_compiled(fast))
        assert fast.to_json() == plain.to_json()
    assert np.mean(compiled) > 0.8


@pytest.mark.parametrize("clip", ["hands-over-face", "two-heads-rolling", "wink"])
def test_tracked_people_have_the_json_of_their_fields(model, data, clip):
    tracker, frames = Tracker(model), clips.in_vga(clips.named(Bench(data=data), clip), 150)
    faces = [face for index, gray in enumerate(frames) for face in tracker.update(gray, index / 30)]
    texts = [face.to_json() for face in faces]
    assert np.mean([was_compiled(face) for face in faces]) > 0.95
    assert texts == [Face.to_json(face) for face in faces]


@given(st.lists(st.sampled_from(FIELDS), max_size=5), st.integers(-30, 30))
def test_any_choice_of_fields_is_the_same(hopper, fields, offset):
    fast, plain = twins("packaged", hopper, tuple(np.add(HOPPER_BOX, offset)))
    assert fast.to_json(fields) == plain.to_json(fields)


def shift_in_place(name):
    return lambda face: np.multiply(getattr(face, name), 0.9, out=getattr(face, name))


CHANGES = {
    **{f"{name} changed": shift_in_place(name) for name in ("points", "all_points", "sigma", "occlusion", "irises")},
    **{f"{name} cleared": lambda face, name=name: setattr(face, name, None) for name in sorted(COMPILED - {"points"})},
    "pose changed": lambda face: face.pose.update(yaw=40.0),
    "gaze changed": lambda face: face.gaze.update(pitch=-7.0),
    "expression added": lambda face: face.expressions.update(tongueOut=1.0),
    "lips parted": lambda face: face.all_points[65:68].__iadd__((0, 20)),
    "eyes covered": lambda face: setattr(face, "eyes_open", (math.nan, math.nan)),
    "one eye covered": lambda face: setattr(face, "eyes_open", (math.nan, 0.9)),
    "eyes shut": lambda face: setattr(face, "eyes_open", (0.1, 0.0)),
    "id": lambda face: setattr(face, "id", '"100%s"'),
}


@pytest.mark.parametrize("change", CHANGES)
def test_what_a_user_does_to_a_face_shows_in_its_json(hopper, change):
    fast, plain = twins("packaged", hopper, HOPPER_BOX)
    for face in (fast, plain):
        CHANGES[change](face)
    assert fast.to_json() == plain.to_json()


def test_a_name_that_is_no_field_is_refused(model, hopper):
    with pytest.raises(AttributeError):
        model.locate(hopper, HOPPER_BOX).to_json(["box", "\x02" * 100_000])


def test_a_face_that_has_shrunk_to_a_dot_is_the_same(hopper):
    fast, plain = twins("packaged", hopper, HOPPER_BOX)
    for face in (fast, plain):
        face._shape = np.full_like(face._shape, 200 * PIXEL + 77)
    assert fast.to_json() == plain.to_json()


def test_faces_tracked_on_numpy_can_be_written_after_the_move_to_numba(hopper):
    model, gray = Model(read_model(), "numpy"), np.tile(hopper[50:450, 100:420], (1, 3))
    trackers = Tracker(model), Tracker(model)
    first, second = ([face for time in (0, 0.03) for face in each.update(gray, time)] for each in trackers)
    expected = [face.to_json() for face in first]
    engine_of(model).use_backend("numba")
    assert len(second) == 6
    assert [face.to_json() for face in second] == expected


def test_threads_can_write_faces_at_once(model, hopper):
    faces = [model.locate(hopper, np.add(HOPPER_BOX, 9 * step), 1) for step in range(4)]
    expected = [{face.to_json()} for face in faces]
    with concurrent.futures.ThreadPoolExecutor(len(faces)) as pool:
        assert list(pool.map(lambda face: {face.to_json() for _ in range(1500)}, faces)) == expected


@functools.cache
def compiled_fill():
    return numba.njit(lambda *arguments: text_numba.fill(*arguments))


def written(value, decimals):
    text = np.zeros(text_numba.LONGEST_NUMBER, np.uint8)
    length = compiled_fill()(np.array([decimals], np.uint8), np.zeros(1, np.int32), np.array([value], float), text)
    assert length <= len(text)
    return None if length == text_numba.DECLINED else text[:length].tobytes().decode()


@given(
    st.floats() | st.floats(-2e7, 2e7) | st.integers(-(10**6), 10**6).map(lambda steps: steps / 16), st.integers(2, 3)
)
def test_a_number_is_written_as_python_writes_it_or_not_at_all(value, decimals):
    assert written(value, decimals) in (None, f"{value:.{decimals}f}")


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.0, "0.00"), (0.125, "0.12"), (0.375, "0.38"), (9.996, "10.00"), (-999.999, "-1000.00"), (-0.006, "-0.01")],
)
def test_ties_and_carries_are_written(value, text):
    assert written(value, 2) == text


@pytest.mark.parametrize("value", [0.125 + 1e-12, 0.125 - 1e-12, 1e-13, -0.001, 1e12, math.nan, -math.inf])
def test_a_number_whose_last_bits_could_show_is_declined(value):
    assert written(value, 2) is None
