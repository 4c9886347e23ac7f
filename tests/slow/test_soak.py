import pytest

from fernmark.benchmarks import daemon
from fernmark.benchmarks.figures import Bench


@pytest.mark.slow
def test_memory_and_descriptors_stay_level_over_200_000_frames():
    assert [figure.met for figure in daemon.soak(Bench())] == [True, True]
