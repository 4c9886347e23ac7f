"""Using every core. Work is cut the same way on any machine, so the result does not depend on their number."""

import collections
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_SPANS = 8
_MOST_THREADS = 16  # in `in_order`, where each holds a picture


def run_all(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """`map` on threads; the kernels, numpy and OpenCV release the interpreter's lock."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _SPANS))
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C need not wait for the queue


def spans(count: int, longest: int | None = None) -> list[slice]:
    """Cut `range(count)` into a few even slices."""
    edges = np.linspace(0, count, max(_SPANS, -(-count // (longest or count or 1))) + 1).astype(int).tolist()
    return [slice(start, stop) for start, stop in itertools.pairwise(edges) if stop > start]


def in_order(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """`map` on threads, only a few items ahead of the caller, whose thread draws the items."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    pool = ThreadPoolExecutor(threads)
    waiting: collections.deque[Future[_Result]] = collections.deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 4 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
