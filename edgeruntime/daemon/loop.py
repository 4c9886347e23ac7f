"""The daemon: read a frame, track, report, until the source ends or a signal comes."""

import contextlib
import logging
import math
import signal
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from edgeruntime.api.model import Model, data_of
from edgeruntime.api.tracker import Tracker
from edgeruntime.daemon import progress
from edgeruntime.daemon.background import Background
from edgeruntime.daemon.checks import check_outputs, checked_model
from edgeruntime.daemon.dispatch import Dispatcher
from edgeruntime.daemon.notify import Notifier
from edgeruntime.daemon.orientation import RotationWatch, oriented
from edgeruntime.daemon.rate_cap import RateCap
from edgeruntime.daemon.settings import Settings
from edgeruntime.detection.windows import MIN_FACE_SIZE
from edgeruntime.events.event import Event
from edgeruntime.events.rules import event_types
from edgeruntime.sinks.base import Report
from edgeruntime.sinks.run import Run
from edgeruntime.sources.base import Frame, Source
from edgeruntime.sources.opening import first_camera, names_a_pipe, open_source
from edgeruntime.sources.pipe import PipeSource

log = logging.getLogger("fernmark")
_SIGHUP = getattr(signal, "SIGHUP", None)  # Windows has none


class Daemon:
    def __init__(self, settings: Settings, shared_model: Model | None = None) -> None:
        """With a `shared_model`, this is one of many runs over videos."""
        self._settings, self._outputs = settings, settings.outputs()
        self._shared_model, self._is_one_of_many = shared_model, shared_model is not None
        self._rate_cap, self._skipped = RateCap(settings.max_fps), 0
        self._signal: int | None = None  # that asked it to stop
        self._tracker: Tracker | None = None
        self._field_of_view = 0.0  # the tracker's
        self._frame_time = 0.0  # of the last frame that came
        self._bar: progress.ProgressBar | None = None

    @property
    def was_stopped(self) -> bool:
        return self._signal is not None

    def run(self) -> None:
        """Call from the main thread, which receives the signals."""
        notifier = Notifier()
        with contextlib.ExitStack() as signals, contextlib.ExitStack() as stack:
            stack.callback(self._log_hang_up)
            handle_signals(signals, self._abandon_start)
            self._run = run = self._open(stack)
            self._dispatcher, self._watch = Dispatcher(run), RotationWatch(run, self._settings.rotate)
            stack.callback(lambda: self._dispatcher.finish(self._end_tracks()))  # however the loop ends
            handle_signals(signals, self._stop)
            notifier.send("READY=1")
            stack.callback(notifier.send, "STOPPING=1")
            if not self._is_one_of_many and progress.has_a_terminal(any(own.prints() for own in self._outputs)):
                self._bar = stack.enter_context(progress.ProgressBar("frames"))

            began, max_frames = time.monotonic(), self._settings.max_frames
            while not self._signal and run.frames != max_frames and self._step():
                if run.source.responsive:  # otherwise let the watchdog restart us: nothing else frees a hung driver
                    notifier.alive()
            if not self._signal:
                self._watch.finish()
        counts = [f"{run.source.dropped} dropped"]
        counts += [f"{self._skipped} skipped for --max-fps"] if self._settings.max_fps else []
        counts += [f"{sink.missed} missed by {sink.name}" for sink in run.sinks if sink.missed]
        seconds = time.monotonic() - began
        log.info("%d frames in %.1f s on %s, %s", run.frames, seconds, run.model.backend, ", ".join(counts))

    def _open(self, stack: contextlib.ExitStack) -> Run:
        settings = self._settings
        check_outputs(settings, self._outputs)
        # A pipe is read while the model loads, as a live sender that was kept waiting rushes like a recording.
        name = settings.source or ""
        pipe = self._open_source(stack, name, None) if names_a_pipe(name) else None
        model = self._shared_model or checked_model(settings)
        name = name or first_camera(may_wait=any(output.shows_trouble for output in self._outputs))
        source = pipe or self._open_source(stack, name, data_of(model).portrait)
        run = Run(model, source, name, settings.mirror)
        run.event_types, run.ignored = event_types(settings.rule), settings.ignore
        for output in self._outputs:
            for sink in output.open(run):
                has_thread = sink.backlog and not run.is_recording
                run.sinks.append(Background(sink, run.source, output.shows_pictures) if has_thread else sink)
                stack.callback(run.sinks[-1].close)
        return run

    def _open_source(self, stack: contextlib.ExitStack, name: str, portrait: np.ndarray | None) -> Source:
        settings, replay = self._settings, self._settings.replay
        if replay is None:
            replay = name.lower() == "demo" and any(output.is_networked for output in self._outputs)
        capture = settings.capture(colour=any(output.shows_pictures for output in self._outputs))
        source = open_source(name, capture, portrait, replay, settings.every_frame)
        stack.callback(source.close)
        return source

    def _step(self) -> bool:
        """Track a frame, if one comes soon. False at the source's end."""
        run = self._run
        try:
            frame = run.source.read()
        except StopIteration:
            return False
        if frame is not None:
            self._frame_time = frame.time
            run.note_arrival()
            if self._rate_cap.admits(frame.time):
                self._dispatcher.flush()
                self._track(frame)
                return True
            self._skipped += 1
        elif self._tracker and run.source.live:  # a recording's clock stands still while its sender pauses
            self._tracker.wait(self._frame_time + time.monotonic() - run.arrived_at)
            self._dispatcher.add_events(self._tracker.events)
        if frame is None or run.source.live:
            self._dispatcher.flush()
        for sink in run.sinks:
            sink.idle()
        return True

    def _track(self, frame: Frame) -> None:
        settings, run, began = self._settings, self._run, time.perf_counter()
        gray = oriented(frame.gray, settings.rotate, settings.mirror)
        tracker, left = self._tracker_for(frame)
        while run.rests_wanted:
            with contextlib.suppress(ValueError):  # that face has just left
                tracker.set_neutral(run.rests_wanted.popleft())
        faces = tracker.update(gray, frame.time)
        (height, width), events, number = gray.shape, left + tracker.events, self._dispatcher.count
        colour = frame.colour and self._oriented_later(frame.colour)
        report = Report(number, frame.time, width, height, faces, frame.unix_time, None, gray, events, colour, run.id)
        if self._is_one_of_many:
            report.source = run.source_name
        run.note_result(len(faces), time.perf_counter() - began)
        self._dispatcher.add(report, run.frames == settings.max_frames)
        if run.advice.text or not self._watch.is_done:
            self._watch.note(frame.gray, frame.time, faces)
        if self._bar and run.source.live:
            self._bar.erase()
        elif self._bar:
            self._bar.show(run.frames, max(frame.progress or 0, run.frames / (settings.max_frames or math.inf)))

    def _oriented_later(self, colour: Callable[[], np.ndarray]) -> Callable[[], np.ndarray]:
        return lambda: oriented(colour(), self._settings.rotate, self._settings.mirror)

    def _tracker_for(self, frame: Frame) -> tuple[Tracker, list[Event]]:
        """Only a frame tells the camera's field of view. When that changes it is another camera: all faces leave."""
        settings, source, left = self._settings, self._run.source, []
        field_of_view = settings.field_of_view(frame.field_of_view)
        if self._tracker is None or field_of_view != self._field_of_view:
            left, self._field_of_view = self._end_tracks(), field_of_view
            self._tracker = Tracker(
                self._run.model,
                settings.min_size or MIN_FACE_SIZE,
                *(settings.max_faces, settings.min_confidence, field_of_view, settings.smooth),
                steadiness=settings.steadiness,
                closed_after=settings.closed_after,
                # A pipe may turn out to be either. Watching for cuts costs a camera little, as it has none.
                recording=isinstance(source, PipeSource) or not source.live,
                check_times=False,
                mirrored=settings.mirror,
                rules=settings.rule,
                ignore=settings.ignore,
            )
        return self._tracker, left

    def _end_tracks(self) -> list[Event]:
        """A `left` for everyone who has had none."""
        if self._tracker is None:
            return []
        self._tracker.finish()
        return self._tracker.events

    def _abandon_start(self, number: int, _: Any) -> None:
        self._signal = number
        raise SystemExit(0)

    def _stop(self, number: int, _: Any) -> None:
        self._signal = number
        for sink in self._run.sinks:
            sink.interrupt()

    def _log_hang_up(self) -> None:
        if _SIGHUP and self._signal == _SIGHUP:
            log.info("stopped by SIGHUP, which a closing terminal sends: to keep running, use nohup or the service")


def handle_signals(stack: contextlib.ExitStack, handler: Any) -> None:
    """Until `stack` closes. SIGHUP stays ignored if it was, as under nohup."""
    hang_up = [_SIGHUP] if _SIGHUP and signal.getsignal(_SIGHUP) != signal.SIG_IGN else []
    for number in (signal.SIGINT, signal.SIGTERM, *hang_up):
        stack.callback(signal.signal, number, signal.signal(number, handler))
