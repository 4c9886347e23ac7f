"""Giving a sink a thread of its own."""

import dataclasses
import threading

from edgeruntime.queues import BoundedQueue
from edgeruntime.sinks.base import GRACE_SECONDS, Report, Sink
from edgeruntime.sources.base import Source


class Background(Sink):
    """When the sink falls behind a live source, it misses the oldest reports. Any other source waits for it."""

    def __init__(self, sink: Sink, source: Source, keeps_pictures: bool = False) -> None:
        self.name, self.trouble = sink.name, sink.trouble
        self._sink, self._source, self._keeps_pictures = sink, source, keeps_pictures
        self._queue: BoundedQueue[Report] = BoundedQueue(sink.backlog)
        self._dropped = 0
        self._missed_if_stuck: int | None = None  # the sink's count, should the report that it has in hand never go
        self._missed_at_close: int | None = None  # that count, once `close` has stopped waiting for it
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, name=sink.name, daemon=True)
        self._thread.start()

    @property
    def missed(self) -> int:  # type: ignore[override]
        return self._dropped + (self._missed_at_close or self._sink.missed)

    def send(self, report: Report) -> None:
        self.idle()
        queued = report if self._keeps_pictures else dataclasses.replace(report, gray=None, colour=None)
        self._dropped += self._queue.put(queued, may_drop=lambda: self._source.live)

    def idle(self) -> None:
        if failure := self._failure:
            self._failure = None
            raise failure

    def interrupt(self) -> None:
        self._sink.interrupt()

    def close(self) -> None:
        self._queue.close()
        if self._source.live:
            self.interrupt()
        self._thread.join(GRACE_SECONDS + 0.2 if self._source.live else None)
        self._dropped += self._queue.clear()
        self._missed_at_close = self._missed_if_stuck
        try:
            self._sink.close()
        finally:
            self.idle()

    def _run(self) -> None:
        try:
            while report := self._queue.get():
                self._missed_if_stuck = self._sink.missed + 1
                self._sink.send(report)
                self._missed_if_stuck = None
        except Exception as error:
            self._failure = error  # raised again in the daemon's thread
            self._queue.close()
