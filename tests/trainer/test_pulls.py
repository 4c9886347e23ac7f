"""What the stages that move points are fitted to."""

import numpy as np
import pytest

from edgeruntime.api.model import data_of
from fernmark_trainer.augmentation.canvases import Canvases
from fernmark_trainer.learning.pulls import Pulls
from fernmark_trainer.learning.samples import Samples


@pytest.fixture
def samples(model):
    """100 px faces. The fits lie 1 px to the left of them, but the first lies 3 px off and the second 30."""
    truth = np.tile(100 * data_of(model).mean_points + (200 + 200j), (50, 1))
    canvases = Canvases(None, truth.astype(np.complex64), None, None, None, None)
    return Samples(data_of(model), canvases, truth - np.array([3, 30, *[1] * 48])[:, None])


def test_far_fits_pull_hard_in_early_stages_and_hardly_harder_in_late_ones(samples):
    early, late = (Pulls(samples, lateness).rows(False)[:3, 0] for lateness in (0, 1))
    assert [early[2], late[2]] == pytest.approx([0.01, 0.01], rel=0.05)
    assert early[0] > 2.4 * early[2]
    assert early[0] < early[1] < 8 * early[2]
    assert late[2] < late[1] < 1.2 * late[2]


def test_pulls_follow_the_moves_that_were_made(samples):
    pulls, rightwards = Pulls(samples, 1), np.repeat([[1, 0]], 68, axis=1) / np.sqrt(68)
    moves = np.full((50, 1), 0.02 * np.sqrt(68), np.float32)
    renewed = pulls.after(moves, rightwards)
    assert np.sign(renewed[:3, 0]).tolist() == [1, 1, -1]
    np.testing.assert_allclose(pulls.rows(False)[2], np.repeat([-0.01, 0], 68), atol=5e-4)
