import pytest

from benchmarks.bench import Bench
from benchmarks.suites import daemon


@pytest.mark.slow
def test_memory_and_descriptors_stay_level_over_200_000_frames():
    assert [figure.met for figure in daemon.soak(Bench())] == [True, True]
