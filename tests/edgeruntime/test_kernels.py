"""The kernels: that the twins agree in every corner."""

import dataclasses

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from edgeruntime import Model
from edgeruntime.face.face import FIELDS
from edgeruntime.face.maker import FaceMaker
from edgeruntime.fitting.engine import Engine
from edgeruntime.fitting.fit import fit_of
from edgeruntime.kernels.backends import load_backend
from edgeruntime.kernels.numpy_twins.stages import StageTable
from edgeruntime.kernels.shared.atlas import DetectorHeap
from edgeruntime.kernels.shared.bundle import bundled
from edgeruntime.kernels.shared.face_vector import FACE_ONE, LONGEST_TEXT
from edgeruntime.kernels.shared.temporal_filter import rates_for
from edgeruntime.model.scales import UNIT
from tests.support.faces import HOPPER_BOX
from tests.support.random_models import random_model, random_stage, with_more_cascades


@pytest.mark.parametrize("depth", range(1, 9))
def test_numpy_finds_the_leaves_that_a_plain_descent_does(depth):
    rng = np.random.default_rng(depth)
    stage, faces = random_stage(rng, 9, depth=depth), rng.integers(100, 160, (3, 40), np.int16)

    def row(values, tree):
        node = 0
        for _ in range(depth):
            first, second = values[stage.pairs[tree, node]]
            node = 2 * node + 1 + int(first - second > stage.thresholds[tree, node])
        return (tree - 1 << depth) + node + 1

    expected = [[row(values, tree) for tree in range(len(stage.leaves))] for values in faces]
    table = StageTable(random_model(), stage)
    assert [table.find_leaves(values).tolist() for values in faces] == expected


def test_backends_agree_when_an_update_outgrows_32_bits(hopper):
    stage = random_stage(np.random.default_rng(0), 9, target="shape+occlusion", trees=600, measures_light=True)
    huge = dataclasses.replace(stage, leaves=np.full_like(stage.leaves, 127), basis=stage.basis * 32, shift=24)
    models = (Model(random_model(stages=(huge,)), backend) for backend in ("numpy", "numba"))
    np.testing.assert_equal(*(model.locate(hopper, HOPPER_BOX, 1).points for model in models))


@settings(max_examples=40)
@given(st.integers(0, 99), st.floats(20, 9000), st.floats(0, 1), st.floats(0, 10))
def test_backends_step_and_describe_to_the_same_bits(hopper, seed, size, root_of_seconds, steadiness):
    data, rng = with_more_cascades(random_model(seed), seed), np.random.default_rng(seed)
    data = dataclasses.replace(data, shape_3d=rng.integers(-UNIT, UNIT, (3, 9)), pose=data.pose if seed % 2 else None)
    (x, y), shift, results = rng.uniform(-100, 500, 2), complex(*rng.normal(0, 3e5, 2)), []
    images = [np.roll(hopper, rng.integers(-2, 3, 2) * (at > 5), (0, 1))[..., None] for at in range(9)]
    rates = rates_for(root_of_seconds**2, steadiness)
    for engine in (Engine(data, "numpy"), Engine(data, "numba")):
        state, _ = engine.locate(images[0], (x, y, x + size, y + size), 1)
        fits, faces = [engine.follower.tracked(images[0], fit_of(data, state, 0))], [None]
        for image in images:
            fits.append(engine.follower.follow(image, fits[-1], shift, rates, 0, check=False))
            fits[-1].confidence = 0  # or a doubt would hand the next frame to the main cascade
            faces.append(FaceMaker(engine).tracked(fits[-1], 1, hopper.shape, 100.0 + seed % 70, faces[-1]))
        fields = [[getattr(face, name) for name in FIELDS] for face in faces[1:]]
        results.append([[(fit.state, fit.pixels) for fit in fits], fields])
    np.testing.assert_equal(*results)


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-9999, 9999).map(lambda own: own << 26), max_size=9))
@example([0, -1, 2**29, 3 * 2**29, 2**28, FACE_ONE - 1, 1 - 100 * FACE_ONE, 10 * FACE_ONE, 2**63 - 1, -(2**63)])
def test_a_compiled_kernel_writes_numbers_as_python_does(integers):
    face, slots = np.array(integers, float) / FACE_ONE, np.arange(len(integers), dtype=np.int32)[::-1].repeat(3)
    template = '{"é":%%s,'.encode() + b"[%.1f,%.2f]%.3f" * len(face)
    text = np.zeros(len(template) + LONGEST_TEXT * len(slots), np.uint8)
    length = load_backend("numba").write_text(np.array(bytearray(template)), slots, face, text)
    assert text[:length].tobytes() == template % tuple(face[slots])


@pytest.mark.parametrize(("slots", "room"), [([0], 18), ([], 99), ([1], 99), ([-1], 99)])
def test_a_compiled_kernel_writes_no_text_beyond_its_arrays(slots, room):
    arrays = np.array(bytearray(b"%.2f")), np.array(slots, np.int32), np.zeros(1), np.zeros(room, np.uint8)
    with pytest.raises(ValueError, match="wrong size"):
        load_backend("numba").write_text(*arrays)


def test_reading_both_ways_gives_a_mirrored_face_mirrored_outputs(hopper):
    data, image = with_more_cascades(random_model()), hopper[..., None]
    symmetric = (data.mean_shape + data.mean_shape[:, ::-1] * [[-1], [1]]) // 2
    extra = dataclasses.replace(data.cascades["extra"], network=None)
    engine = Engine(dataclasses.replace(data, mean_shape=symmetric, cascades=data.cascades | {"extra": extra}))
    (state, _), (plain, mirrored) = engine.locate(image, HOPPER_BOX, 1), np.zeros((2, 3), np.int64)
    index = engine.kernels.estimators.index("extra")
    engine.kernels.estimate(index, image, state, plain)
    engine.kernels.estimate(index, image[:, ::-1], engine.data.layout.mirrored(state, 511 << 16), mirrored)
    assert mirrored.tolist() == [-plain[0], plain[2], plain[1]] != plain.tolist()


def test_a_bundle_holds_each_array_as_the_kernels_read_it():
    bundle = bundled(DetectorHeap(np.arange(12)[::2], np.arange(4, dtype=np.int16)))
    assert [(own.dtype.name, own.flags.c_contiguous) for own in bundle.arrays] == [("int32", 1), ("int16", 1)]
    assert bundle.tolist() == [[own.ctypes.data, len(own), 0] for own in bundle.arrays]
    with pytest.raises(TypeError, match="dimensions"):
        bundled(DetectorHeap(np.zeros((2, 2)), np.zeros(2)))
