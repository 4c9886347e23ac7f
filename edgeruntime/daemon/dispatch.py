"""Passing reports to the sinks, and finding a report for events that come without a frame."""

import contextlib

from edgeruntime.events.event import Event
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.run import Run

_STEP_SECONDS = 0.001  # from a report to a frameless one, so that times keep growing whatever the next frame's is


class Dispatcher:
    """A recording gives exactly one report a frame, and the last has the `left`s of whoever is still in view.

    Only the next read shows which frame is the last, so a recording's report is held until then.
    """

    def __init__(self, run: Run) -> None:
        self.count = 0  # reports so far, which is the next one's number
        self._run = run
        self._latest: Report | None = None
        self._is_held = self._has_run_ahead = False

    def add(self, report: Report, must_hold: bool = False) -> None:
        self.count, self._latest, self._is_held = self.count + 1, report, True
        # A pipe's sender may wait for each result before it sends more, unless it has once been ahead of us.
        self._has_run_ahead = self._has_run_ahead or self._run.source.ready
        if not must_hold and (self._run.source.live or not self._has_run_ahead):
            self.flush()

    def add_events(self, events: list[Event]) -> None:
        """They join the held report, or else get one that looks like a frame with nobody in it."""
        if not (events and (latest := self._latest)):
            return
        if self._is_held:
            latest.events = [*latest.events, *events]
            return
        time, unix_time = latest.time + _STEP_SECONDS, latest.unix_time and latest.unix_time + _STEP_SECONDS
        report = Report(self.count, time, latest.width, latest.height, [], unix_time, events=events, run=latest.run)
        report.has_frame = False
        self.add(report, must_hold=True)

    def flush(self) -> None:
        if self._is_held and self._latest:
            self._is_held = False
            for sink in self._run.sinks:
                sink.send(self._latest)

    def finish(self, events: list[Event]) -> None:
        """Every sink gets the last report, even if another one fails."""
        self.add_events(events)
        with contextlib.ExitStack() as stack:
            if self._is_held and self._latest:
                for sink in self._run.sinks:
                    stack.callback(sink.send, self._latest)
