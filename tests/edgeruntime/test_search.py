"""The sweep and its kernels."""

import numpy as np
import pytest

from edgeruntime.detection.finder import Finder
from edgeruntime.detection.slices import slices_of
from edgeruntime.detection.sweep import Sweep
from edgeruntime.detection.windows import plan_search
from edgeruntime.kernels.backends import load_backend
from edgeruntime.kernels.shared.atlas import SIDES, thumbnail_of
from edgeruntime.model.geometry import overlap
from fernmark_trainer import load_dataset
from tests.support.random_models import random_detector

BACKENDS = ("numpy", "numba")


def finder_on(backend):
    return Finder(random_detector(np.random.default_rng(0)), load_backend(backend))


def squares(plan):
    return plan.squares(np.arange(len(plan.origins)))


@pytest.mark.parametrize("size", [(480, 640), (57, 1001), (30, 30)])
def test_the_halves_of_a_sweep_are_the_colours_of_a_chessboard(size):
    colours = {
        tuple(square): colour
        for own in slices_of(*size, 24, 9999, 12)
        for colour, half in enumerate(own.halves)
        for square in squares(half.plan).tolist()
    }
    assert sorted(map(list, colours)) == sorted(squares(plan_search(*size, 24, cut_faces=False)[0]).tolist())
    for side in {side for _, _, side in colours}:
        lefts, tops = (sorted({square[axis] for square in colours if square[2] == side}) for axis in (0, 1))
        board = np.array([[colours[left, top, side] for left in lefts] for top in tops])
        assert np.diff(board, axis=0).all() and np.diff(board, axis=1).all()


def test_a_large_frame_has_no_more_windows_a_pixel_than_a_small_one():
    small, large = (len(plan_search(360 * times, 640 * times, 48)[0].origins) / times**2 for times in (1, 3))
    assert large < 1.02 * small


def test_most_faces_are_found_with_a_third_beyond_the_frames_edge(model, data):
    found = []
    for face in load_dataset(data / "faces/train").faces[:60]:
        (x0, y0), (x1, y1) = face.points.min(axis=0), face.points.max(axis=0)
        seen = model.detect(face.read()[:, : round(x1 - (x1 - x0) / 3)])
        found.append(any(overlap(own.box, (x0, y0, x1, y1)) > 0.5 for own in seen))
    assert np.mean(found) > 0.62


@pytest.mark.parametrize(("trees", "depth"), [(1, 1), (3, 2), (4, 3), (7, 6), (9, 3), (18, 8)])
def test_backends_scan_any_detector_alike_as_arrays_and_as_lists(hopper, trees, depth):
    detector, (plan,) = random_detector(np.random.default_rng(trees), trees, depth), plan_search(201, 150, 24)
    finders, gray = [Finder(detector, load_backend(name)) for name in BACKENDS], hopper[100:301, 200:350, None]
    expected = finders[0].hits(gray, plan).tolist()
    assert 0 < len(expected) < len(plan.origins)
    assert [finder.few_hits_in(finder.atlas(gray, plan), plan, False) for finder in finders] == [expected] * 2


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_windows_on_a_new_patch_have_changed_and_those_on_a_line_have_not(backend):
    (plan, homes), _ = slices_of(480, 640, 48, 9999, 12)[3].halves
    changed_windows = finder_on(backend).changed_windows
    atlas = np.full(plan.atlas_shape, 100, np.uint8)
    thumbnail = thumbnail_of(atlas)
    atlas[:, 96:144], atlas[:, 240:250] = 120, 0
    middles = plan.origins % plan.atlas_shape[1] + np.take(SIDES, plan.sizes) // 2
    assert (
        changed_windows(atlas, homes, thumbnail).tolist() == np.flatnonzero((middles >= 104) & (middles < 136)).tolist()
    )
    assert not len(changed_windows(atlas, homes, thumbnail))


@pytest.mark.parametrize("size", [(480, 640), (57, 1001), (30, 30)])
def test_backends_see_the_same_changes(size):
    rng = np.random.default_rng(0)
    for _, ((plan, homes), _) in slices_of(*size, 24, 9999, 12):
        before, after = rng.integers(0, 20, (2, *plan.atlas_shape), np.uint8)
        np.testing.assert_equal(
            *(finder_on(name).changed_windows(after, homes, thumbnail_of(before)) for name in BACKENDS)
        )


def offers(monkeypatch, slices, rounds=1 / 12):
    """The candidates of a sweep whose slices have these hits."""
    finder, sweep, hits = finder_on("numpy"), Sweep(480, 640, 48), iter(slices)
    monkeypatch.setattr(finder, "few_hits_in", lambda *_: next(hits, []))
    image = np.zeros((480, 640, 1), np.uint8)
    return [candidate for _ in slices for candidate in sweep.advance(finder, image, rounds, ())]


@pytest.mark.parametrize(("later", "count"), [([80, 80, 160], 2), ([132, 130, 50], 1)])
def test_a_refused_eye_blocks_its_own_place_but_not_the_face_round_it(monkeypatch, later, count):
    assert len(offers(monkeypatch, [[[130, 130, 50, 9000]], [[*later, 5000]]])) == count


@pytest.mark.parametrize(
    ("rounds", "hit", "scores"), [(1, 200, []), (1, 260, [260]), (1 / 12, 200, [400]), (1 / 12, 120, [])]
)
def test_when_half_the_windows_are_scanned_a_hit_counts_double(monkeypatch, rounds, hit, scores):
    assert [candidate.score for candidate in offers(monkeypatch, [[[130, 130, 50, hit]]], rounds)] == scores
