"""The daemon: read a frame, track, report, until the source ends or a signal comes."""

import contextlib
import logging
import math
import signal
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from edgeruntime.daemon import progress, warm_up
from edgeruntime.daemon.notify import Notifier
from edgeruntime.daemon.orientation import RotationWatch, oriented
from edgeruntime.daemon.outputs import check_outputs, open_sinks
from edgeruntime.daemon.rate_cap import RateCap
from edgeruntime.daemon.settings import Settings
from edgeruntime.daemon.text_outputs import daemons_text_outputs, prints
from edgeruntime.inference.model import DEFAULT_MIN_SIZE, data_of
from edgeruntime.sinks.base import Report, Sink
from edgeruntime.sinks.status import Status
from edgeruntime.sources.base import Capture, Frame, Source
from edgeruntime.sources.opening import first_camera, names_a_pipe, open_source
from edgeruntime.sources.pipe import PipeSource
from edgeruntime.tracking.events import Event
from edgeruntime.tracking.tracker import Tracker

log = logging.getLogger("fernmark")
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Daemon:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sinks: list[Sink] = []
        self._stopping, self._rate_cap = False, RateCap(settings.max_fps)
        self._skipped = 0
        self._tracker: Tracker | None = None
        self._field_of_view = 0.0  # the tracker's
        self._bar: progress.ProgressBar | None = None

    def run(self) -> None:
        """Call from the main thread, which receives the signals."""
        settings, notifier = self._settings, Notifier()
        with contextlib.ExitStack() as signals, contextlib.ExitStack() as stack:
            self._handle_signals(signals, _abandon_start)
            check_outputs(settings)
            # A pipe is read while the model loads, as a live sender that was kept waiting rushes like a recording.
            pipe = self._open_source(stack, None) if names_a_pipe(settings.source or "") else None
            model = warm_up.first_model(settings)
            status = Status(model, pipe or self._open_source(stack, data_of(model).portrait))
            self._sinks = status.sinks
            open_sinks(settings, status, stack)
            self._handle_signals(signals, self._stop)
            notifier.send("READY=1")
            stack.callback(notifier.send, "STOPPING=1")
            if progress.has_a_terminal(prints(daemons_text_outputs(settings))):
                self._bar = stack.enter_context(progress.ProgressBar("frames"))

            began, watch = time.monotonic(), RotationWatch(model, settings.rotate)
            while not self._stopping and status.frames != settings.max_frames and self._step(status, watch):
                if status.source.responsive:  # otherwise let the watchdog restart us: nothing else frees a hung driver
                    notifier.alive()
            if not self._stopping:
                watch.finish()
        missed = "".join(f", {sink.missed} missed by {sink.name}" for sink in self._sinks if sink.missed)
        skipped = f", {self._skipped} skipped for --max-fps" if settings.max_fps else ""
        seconds = time.monotonic() - began
        log.info(
            "%d frames in %.1f s on %s, %d dropped%s",
            status.frames,
            seconds,
            model.backend,
            status.source.dropped,
            skipped + missed,
        )

    def _open_source(self, stack: contextlib.ExitStack, portrait: np.ndarray | None) -> Source:
        settings = self._settings
        name = settings.source or first_camera()
        # Whoever sends the demo to another program wants to watch it there.
        watched = name.lower() == "demo" and any((settings.http, settings.mqtt, settings.osc, settings.opentrack))
        replay = watched if settings.replay is None else settings.replay
        capture = Capture(settings.size, settings.fps, colour=bool(settings.http or settings.record))
        source = open_source(name, capture, portrait, replay, settings.every_frame)
        stack.callback(source.close)
        return source

    def _step(self, status: Status, watch: RotationWatch) -> bool:
        """Track a frame, if one comes soon. False at the source's end."""
        try:
            frame = status.source.read()
        except StopIteration:
            return False
        if frame is None:
            for sink in self._sinks:
                sink.idle()
            return True
        if not self._rate_cap.admits(frame.time):
            self._skipped += 1
            status.note_arrival()
            return True
        began = time.perf_counter()
        gray = oriented(frame.gray, self._settings.rotate, self._settings.mirror)
        tracker, farewells = self._tracker_for(frame, status)
        faces = tracker.update(gray, frame.time)
        (height, width), events = gray.shape, farewells + tracker.events
        colour = frame.colour and self._oriented_later(frame.colour)
        report = Report(status.frames, frame.time, width, height, faces, frame.unix_time, None, gray, events, colour)
        status.count(len(faces), time.perf_counter() - began)
        for sink in self._sinks:
            sink.send(report)
        if status.frames == 1:  # not before: the first result should not wait for the compiler
            warm_up.move_to_best_backend(status.model, self._settings)
        if not watch.is_done:
            watch.note(frame.gray, frame.time, faces)
        if self._bar:
            self._show_progress(self._bar, frame, status)
        return True

    def _oriented_later(self, colour: Callable[[], np.ndarray]) -> Callable[[], np.ndarray]:
        return lambda: oriented(colour(), self._settings.rotate, self._settings.mirror)

    def _show_progress(self, bar: progress.ProgressBar, frame: Frame, status: Status) -> None:
        if status.source.live:
            bar.erase()
        else:
            bar.show(status.frames, max(frame.progress or 0, status.frames / (self._settings.max_frames or math.inf)))

    def _tracker_for(self, frame: Frame, status: Status) -> tuple[Tracker, list[Event]]:
        """Only a frame tells the camera's field of view. When that changes it is another camera: all faces leave."""
        settings, farewells = self._settings, []
        field_of_view = settings.field_of_view(frame.field_of_view)
        if self._tracker is None or field_of_view != self._field_of_view:
            if self._tracker:
                self._tracker.finish()
                farewells = self._tracker.events
            self._tracker = Tracker(
                status.model,
                settings.min_size or DEFAULT_MIN_SIZE,
                *(settings.max_faces, settings.min_confidence, field_of_view, settings.smooth),
                closed_after=settings.closed_after,
                # A pipe may turn out to be either. Watching for cuts costs a camera little, as it has none.
                recording=isinstance(status.source, PipeSource) or not status.source.live,
                check_times=False,
            )
            self._field_of_view = field_of_view
        return self._tracker, farewells

    def _stop(self, *_: Any) -> None:
        self._stopping = True
        for sink in self._sinks:
            sink.interrupt()

    @staticmethod
    def _handle_signals(stack: contextlib.ExitStack, handler: Any) -> None:
        for number in STOP_SIGNALS:
            stack.callback(signal.signal, number, signal.signal(number, handler))


def _abandon_start(*_: Any) -> None:
    raise SystemExit(0)
