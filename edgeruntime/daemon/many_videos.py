"""Tracking several videos, one on each core. Each is a run of its own, and their lines are written in order."""

import collections
import contextlib
import functools
import itertools
import logging
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from pathlib import Path

from edgeruntime.api.model import load_model
from edgeruntime.daemon import progress
from edgeruntime.daemon.checks import check_outputs, checked_model
from edgeruntime.daemon.command import describe, log_to_stderr
from edgeruntime.daemon.loop import Daemon, handle_signals
from edgeruntime.daemon.settings import Settings
from edgeruntime.errors import FernmarkError
from edgeruntime.setting import flag
from edgeruntime.sinks.base import GRACE_SECONDS
from edgeruntime.sinks.lines import Lines
from edgeruntime.sinks.run import Run
from edgeruntime.sinks.text import TextOutput
from edgeruntime.sources.base import no_frames

log = logging.getLogger("fernmark")
# A worker loads it once. Sent with a job, it would fill the pipe, and a pool whose workers were stopped would hang.
_own_model = functools.cache(load_model)


def track_videos(settings: Settings) -> int:
    """Returns the exit code. A video that cannot be read gets its line in the log, and the others are still done."""
    outputs, videos, began = settings.outputs(), settings.videos, time.monotonic()
    refused = [next(iter(output.declared)) for output in outputs if not output.takes_many_videos]
    if refused := refused + ["replay"] * bool(settings.replay):
        raise FernmarkError(f"{flag(refused[0])} takes one source at a time, and --source names {len(videos)} videos")
    check_outputs(settings, outputs)
    text, run = TextOutput(**vars(settings)), Run(checked_model(settings), no_frames(), videos[0])
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    done = failures = 0
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        handle_signals(stack, signal.default_int_handler)
        sinks = [(name, stack.enter_context(contextlib.closing(sink))) for name, sink in text.open_by_setting(run)]
        spool = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fernmark-")))
        pool = ProcessPoolExecutor(min(cores, len(videos)), multiprocessing.get_context("spawn"), _begin_worker)
        stack.callback(_end_workers, pool)
        bar = stack.enter_context(progress.ProgressBar("videos")) if progress.has_a_terminal(text.prints()) else None

        def submit(index: int) -> tuple[dict[str, Path], Future[str]]:
            files = {name: spool / f"{index}.{name}" for name, _ in sinks}
            own = {name: value for name, value in vars(settings).items() if name not in TextOutput.declared}
            own |= files | {"source": videos[index], "videos": (), "stdout": False, "fields": text.fields}
            return files, pool.submit(_track, Settings(**own))

        jobs = map(submit, range(len(videos)))
        waiting = collections.deque(itertools.islice(jobs, 4 * cores))  # no more, as their lines wait on the disk
        while waiting:
            files, job = waiting.popleft()
            try:
                fault = job.result()
            except BrokenExecutor:
                raise FernmarkError(f"a worker was stopped at or after {videos[done]}: is memory short?") from None
            _pass_on(files, sinks)
            waiting.extend(itertools.islice(jobs, 1))
            done, failures = done + 1, failures + bool(fault)
            if fault:
                log.error("%s", fault)
            if bar:
                bar.show(done, done / len(videos))
    log.info("%d of %d videos in %.1f s", done - failures, len(videos), time.monotonic() - began)
    return min(failures, 1)


def _pass_on(files: dict[str, Path], sinks: list[tuple[str, Lines]]) -> None:
    for name, sink in sinks:
        if files[name].exists():
            sink.add_file(files[name])
    for file in files.values():
        file.unlink(missing_ok=True)


def _begin_worker() -> None:
    def follow_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def _end_workers(pool: ProcessPoolExecutor) -> None:
    """Each is first asked to stop, so that it ends its hooks."""
    workers, deadline = multiprocessing.active_children(), time.monotonic() + 2 * GRACE_SECONDS
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.join(max(deadline - time.monotonic(), 0))
        worker.kill()
    pool.shutdown(cancel_futures=True)


def _track(settings: Settings) -> str:
    """In a worker. Returns what went wrong, if anything."""
    try:
        with log_to_stderr(logging.WARNING, f"{settings.source}: "):
            (daemon := Daemon(settings, _own_model(settings.model, settings.backend))).run()
        if daemon.was_stopped:
            os._exit(0)  # or it would go on to the next video
    except (FernmarkError, OSError, MemoryError) as error:
        return describe(error)
    return ""
