"""Starting without a crash, telling the truth about the source, and doing no work for nobody."""

import subprocess
import sys
import threading
import types

import pytest

from edgeruntime import errors
from edgeruntime.sinks import status as status_module
from edgeruntime.sinks.status import Status
from tests.support.processes import environment, wait_until


@pytest.fixture
def clock(monkeypatch):
    clock = types.SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(status_module, "time", clock)
    return clock


@pytest.mark.parametrize(
    ("arrivals", "healthy_for"), [([0], 3), ([0, 15], 3), ([0, 0.1, 0.2, 600, 600.1], 3), ([0, 5, 10, 15], 15)]
)
def test_only_a_stream_that_is_always_slow_gets_longer(clock, arrivals, healthy_for):
    status = Status(None, None)
    for clock.now in arrivals:
        status.count(0, 0)
    clock.now += healthy_for - 0.1
    assert status.healthy
    clock.now += 0.2
    assert not status.healthy


def test_health_can_be_asked_in_the_middle_of_the_first_frame(clock):
    status, answers = Status(None, None), []

    def ask_at_each_line(*_):
        answers.append(status.healthy)
        return ask_at_each_line

    tracer = sys.gettrace()
    sys.settrace(ask_at_each_line)
    try:
        status.count(0, 0)
    finally:
        sys.settrace(tracer)
    assert (answers[0], answers[-1]) == (False, True)


# Like OpenCV, it stands in sys.modules without a spec for a while.
SWAPPING_PACKAGE = """
import sys, time, types
real, sys.modules[__name__] = sys.modules[__name__], types.ModuleType(__name__)
time.sleep(0.3)
ready, sys.modules[__name__] = True, real
"""


def test_a_package_that_another_thread_is_importing_is_waited_for(tmp_path, monkeypatch):
    (tmp_path / "swapping.py").write_text(SWAPPING_PACKAGE)
    monkeypatch.syspath_prepend(tmp_path)
    other = threading.Thread(target=errors.require, args=("swapping", "video", "that"))
    other.start()
    try:
        wait_until(lambda: "swapping" in sys.modules)
        assert errors.require("swapping", "video", "this").ready
    finally:
        other.join()
        del sys.modules["swapping"]


@pytest.mark.parametrize(("words", "formatted"), [([], b"0"), (["--stdout"], b"3")])
def test_no_json_is_formatted_for_dev_null(words, formatted):
    script = """
import sys
from edgeruntime.daemon import loop, settings
from edgeruntime.sinks.base import Report
lines = []
Report.to_json = lambda report, fields: lines.append(report) or b""
loop.Daemon(settings.Settings(source="demo", backend="numpy", max_frames=3, stdout=bool(sys.argv[1:]) or None)).run()
print(len(lines), file=sys.stderr)
"""
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    assert (
        subprocess.run([sys.executable, "-c", script, *words], env=environment(), **pipes).stderr.strip() == formatted
    )
