import dataclasses

import numpy as np
import pytest
from scipy.stats import multivariate_normal, spearmanr

from edgeruntime import Model
from edgeruntime.api.model import data_of, faces_of
from fernmark_trainer.augmentation.canvases import Canvases
from fernmark_trainer.common import shapes
from fernmark_trainer.datasets.schemes import BUILT_IN, IBUG_68
from fernmark_trainer.evaluation import metrics
from fernmark_trainer.learning import clusters, hiding, probes
from fernmark_trainer.learning.calibration import calibrate
from fernmark_trainer.learning.ferns import _select_tests
from fernmark_trainer.learning.gaussian_process import RATIOS, fit_forest
from fernmark_trainer.learning.trees import find_leaves, grow_tree


def test_the_low_rank_solve_is_a_dense_gaussian_process():
    rng, (trees, leaf_count, count) = np.random.default_rng(0), (3, 8, 150)
    leaves = rng.integers(0, leaf_count - 1, (trees, count), np.uint8)  # the last leaves stay empty
    indicators = np.hstack([np.eye(leaf_count)[own] for own in leaves])
    residuals = (indicators @ rng.normal(0, 0.7, (trees * leaf_count, 2)) + rng.normal(size=(count, 2))).astype(
        np.float32
    )
    posterior = fit_forest(leaves, leaf_count, residuals)

    def covariance(signal, noise):
        return signal * indicators @ indicators.T + noise * np.eye(count)

    def likelihood(signal, noise):
        return multivariate_normal(cov=covariance(signal, noise)).logpdf(residuals.T).sum()

    signal, noise = posterior.signal, posterior.noise
    gain = signal * indicators.T @ np.linalg.inv(covariance(signal, noise))
    np.testing.assert_allclose(posterior.means.reshape(-1, 2), gain @ residuals, atol=1e-5)
    np.testing.assert_allclose(
        noise * posterior.variances.ravel(), signal * (1 - np.diag(gain @ indicators)), rtol=1e-6
    )
    assert posterior.log_likelihood == pytest.approx(likelihood(signal, noise))
    step = (RATIOS[1] / RATIOS[0]) ** 2
    for factors in [(step, 1), (1 / step, 1), (1, 1.1), (1, 0.9), (1.1, 1.1), (0.9, 0.9)]:
        assert likelihood(signal * factors[0], noise * factors[1]) < posterior.log_likelihood


def test_a_tree_finds_planted_tests_and_routes_like_a_plain_walk():
    rng = np.random.default_rng(0)
    values = rng.integers(0, 256, (8, 9000), np.uint8)
    wide = values.astype(int)
    targets = np.array([3.0 * (wide[2] - wide[5] > 40) + (wide[1] - wide[7] > -25)])
    tree = grow_tree(values, np.arange(8), np.arange(9000), targets, 2, 200, rng)
    leaves, nodes = find_leaves(values, *tree), np.zeros(9000, int)
    for _ in range(2):
        first, second = np.take_along_axis(wide, tree.pairs[nodes].T, 0)
        nodes = 2 * nodes + 1 + (first - second > tree.thresholds[nodes])
    np.testing.assert_array_equal(leaves, nodes - 3)
    assert max(targets[0, leaves == leaf].std() for leaf in range(4)) < 0.1


def test_fern_selection_finds_each_correlated_pair_once():
    rng = np.random.default_rng(0)
    values = rng.integers(0, 256, (12, 5000), np.uint8)
    wide = values.astype(np.float32)
    pairs, _ = _select_tests(
        values, np.arange(12), np.stack([2 * (wide[3] - wide[4]), wide[9] - wide[0]], axis=1), 2, rng
    )
    assert np.sort(pairs).tolist() == [[3, 4], [0, 9]]


def test_clusters_are_symmetric_because_distances_are(model):
    rng = np.random.default_rng(0)
    normalised = shapes.with_mirrors(
        shapes.of_model(data_of(model)) + shapes.as_complex(rng.normal(0, 0.02, (200, 68, 2))), IBUG_68
    )
    similarity = clusters.similarities(clusters.distance_histograms(normalised))
    assert similarity[0, 16] == pytest.approx(1)
    assert 0 <= similarity[0, 30] < similarity[0, 1] < 1
    found = clusters.cluster_landmarks(normalised, 5)
    assert set(found) == set(range(5))
    np.testing.assert_array_equal(found, found[list(IBUG_68.mirror)])


def test_the_retinal_pattern_has_43_points_on_8_levels():
    kernels = probes.smoothing_kernels()
    assert (len(set(probes.RETINA.round(6))), set(probes.RETINA_LEVELS), kernels[0].max()) == (43, set(range(8)), 256)
    spreads = np.sqrt(kernels @ (np.arange(kernels.shape[1]) - kernels.shape[1] // 2) ** 2 / 256)
    np.testing.assert_allclose(spreads[probes.RETINA_LEVELS], np.abs(probes.RETINA) * 96 / 2, rtol=0.08)


def test_depths_are_recovered_from_turned_shapes(model):
    x, y, z = data_of(model).shape_3d / 4096
    yaws = np.random.default_rng(0).normal(0, 0.25, (300, 1))
    turned = x * np.cos(yaws) + z * np.sin(yaws) + 1j * y
    mean = shapes.mean_shape(turned, IBUG_68)
    depths = shapes.factor_depths(shapes.normalise(mean, turned), mean, IBUG_68)
    assert np.corrcoef(depths, z)[0, 1] > 0.99
    assert (z.argmin(), z.argmax() in (0, 16)) == (30, True)


def test_unlabelled_points_are_filled_in_from_the_others(model):
    rng, mean = np.random.default_rng(0), shapes.of_model(data_of(model))
    whole = 100 * (mean + rng.normal(0, 0.05, (200, 1)) * 1j * (np.arange(68) >= 48)) + 300
    partial = np.where(rng.random(whole.shape) < 0.1, np.nan, whole)
    assert (
        np.abs(shapes.filled_in(partial, shapes.mean_shape(partial, IBUG_68)) - whole)[np.isnan(partial)].mean() < 0.7
    )


@pytest.mark.parametrize("scheme", BUILT_IN.values(), ids=BUILT_IN)
def test_built_in_schemes_mirror_their_parts(scheme):
    assert tuple(scheme.mirror[point] for point in scheme.left_eye) == scheme.right_eye
    for points in scheme.points_by_part().values():
        assert sorted(scheme.mirror[point] for point in points) == points
    assert sum(map(len, scheme.points_by_part().values())) == scheme.points


def test_metrics():
    scores, labels = np.array([0.9, 0.8, 0.7, 0.7, 0.2, 0.1]), np.array([1, 1, 1, 0, 0, 1], bool)
    assert metrics.recall_at_precision(scores, labels) == 0.5
    assert metrics.roc_auc(scores, labels) == 5.5 / 8
    assert metrics.spearman(scores, labels * 1.0) == pytest.approx(spearmanr(scores, labels)[0])
    assert (metrics.failure_rate(np.array([5, 20])), metrics.area_under_error_curve(np.array([5, 20]))) == (50, 0.25)


def test_shapes_that_hardly_turn_give_no_depths_and_so_no_pose(model):
    x, y, z = data_of(model).shape_3d / 4096
    yaws = np.radians(np.random.default_rng(0).uniform(-8, 8, (300, 1)))
    turned = x * np.cos(yaws) + z * np.sin(yaws) + 1j * y
    mean = shapes.mean_shape(turned, IBUG_68)
    assert shapes.factor_depths(shapes.normalise(mean, turned), mean, IBUG_68) is None


def test_calibration_puts_a_little_over_nine_points_in_ten_within_the_circle(model):
    rng, data = np.random.default_rng(0), data_of(model)
    layout, truth = data.layout, np.tile(100 * data.mean_points + 200 + 200j, (800, 1))
    logs = rng.normal(0, 0.3, truth.shape)
    fitted = truth + np.exp(logs) * shapes.as_complex(rng.normal(size=(*truth.shape, 2)))
    states = np.zeros((len(truth), layout.size), np.int32)
    states[:, layout.x], states[:, layout.y], states[:, layout.log_sigma] = (
        65536 * fitted.real,
        65536 * fitted.imag,
        4096 * logs,
    )
    canvases = Canvases(truth, truth, np.zeros(truth.shape, bool), truth, truth, truth)
    calibration = calibrate(data, canvases, states, states[:50], np.zeros(68), rng)
    faces = faces_of(Model(dataclasses.replace(data, calibration=calibration)))
    sigmas = np.array([faces.still(np.zeros((9, 9, 1), np.uint8), state, None, 62).sigma for state in states])
    assert 0.9 < (np.abs(fitted - truth) < 2.146 * sigmas).mean() < 0.95
    of_a_teacher = calibrate(data, canvases, states, states[:50], np.full(68, 0.03), rng)
    assert np.exp((of_a_teacher.sigma_offsets - calibration.sigma_offsets).mean() / 4096) > 1.6


def test_a_tree_for_occlusion_speaks_only_of_nearby_points():
    """Both points are hidden together, and only the first has probes that show it."""
    rng, mean = np.random.default_rng(0), np.array([0, 0.9 + 0j])
    hidden = rng.random(4000) < 0.3
    values = rng.integers(100, 120, (4, len(hidden))).astype(np.uint8)
    values[0, hidden] = 10
    labels = np.array([hidden, hidden], np.uint8)
    labels[:, ::4] = hiding.UNKNOWN
    booster = hiding.Booster(values, labels, np.ones(len(hidden)), mean, np.zeros(4, complex), np.eye(2))
    trees = [booster.tree_for(0, rng) for _ in range(25)]
    logits = hiding.FIRST_LOGIT + sum(leaves[find_leaves(values, *tests)] for *tests, leaves in trees)
    assert ((logits[:, 0] > 0) == hidden).mean() > 0.99
    assert (logits[:, 1] == hiding.FIRST_LOGIT).all()
