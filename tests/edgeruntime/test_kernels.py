"""A tracked face's step: what its smoothing lets through, and corners of its kernels."""

import dataclasses

import numpy as np
import pytest
from numba import int32

from benchmarks.bench import Bench
from benchmarks.suites.smoothing import lid_movements
from edgeruntime import Model
from edgeruntime.inference.model import data_of
from edgeruntime.kernels import record as slots
from edgeruntime.kernels import smoothing
from edgeruntime.kernels.bundle import Bundle
from edgeruntime.kernels.cascade_numpy import StageTable
from edgeruntime.kernels.crowd_numpy import walk
from edgeruntime.model.scales import PIXEL, UNIT
from tests.support.faces import HOPPER_BOX
from tests.support.random_models import random_model, random_stage


def lets_go(model, closedness):
    """(frames, GROUPS): whether each group follows the fit at once, as the left eye of a still face reads so."""
    table, memory = slots.group_table(data_of(model)).tolist(), list(smoothing.FIRST_MEMORY)
    (_, place, offset, scale), pace = table[slots.LEFT_EYE], smoothing.pace_for(1 / 30)
    summary, still, gains = [0, 0, 100 * PIXEL] + [0] * 99, [0] * slots.GROUPS, []
    for closed in closedness:
        summary[place] = round(closed * UNIT / scale) - offset
        smoothing.update_groups(memory, still, still, summary, table, pace.noise, pace.resting)
        gains.append(memory[slots.GAIN :][: slots.GROUPS])
    return np.array(gains) == UNIT


def test_a_fluttering_lid_is_followed_however_long_and_on_its_own_side(model):
    followed = lets_go(model, [0] * 30 + [0.7, 0] * 100)[30:]
    assert followed.sum(axis=0).tolist() == [200 * (group == slots.LEFT_EYE) for group in range(slots.GROUPS)]


def test_an_eye_that_always_reads_unsteadily_stays_smoothed(model):
    readings = np.random.default_rng(0).uniform(0.2, 0.7, 300)
    assert (np.abs(np.diff(readings[100:])) > 0.3).mean() > 0.1
    assert not lets_go(model, readings)[100:].any()


def test_most_quick_lid_movements_of_a_real_clip_survive_smoothing(data):
    assert next(lid_movements(Bench(data=data))).value >= 20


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
    assert [table.find_leaves(values).tolist() for values in faces] == walk(table, faces).T.tolist() == expected


def test_backends_agree_when_an_update_outgrows_32_bits(hopper):
    stage = random_stage(np.random.default_rng(0), 9, target="shape+occlusion", trees=600, measures_light=True)
    huge = dataclasses.replace(stage, leaves=np.full_like(stage.leaves, 127), basis=stage.basis * 32, shift=24)
    models = (Model(random_model(stages=(huge,)), backend) for backend in ("numpy", "numba"))
    np.testing.assert_equal(*(model.locate(hopper, HOPPER_BOX, 1).points for model in models))


@pytest.mark.parametrize("array", [np.zeros(4, np.int16), np.zeros(8, np.int32)[::2], np.zeros((2, 2), np.int32)])
def test_a_bundle_refuses_an_array_that_the_kernel_would_misread(array):
    with pytest.raises(TypeError, match="the kernel takes"):
        Bundle([int32[::1]], [array])
