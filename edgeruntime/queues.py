"""Handing items from one thread to another, without letting them pile up."""

import collections
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_POLL_SECONDS = 0.02


class BoundedQueue(Generic[_Item]):
    """When it is full, the oldest item is dropped or the producer waits. Either side may close it."""

    def __init__(self, size: int) -> None:
        self._items: collections.deque[_Item] = collections.deque()
        self._changed = threading.Condition()
        self.size = size  # the producer may change it
        self.is_closed = False

    def __len__(self) -> int:
        return len(self._items)

    def put(self, item: _Item, may_drop: Callable[[], bool] = lambda: True) -> bool:
        """Waits for room until `may_drop()` or the queue is closed. Returns whether an item was dropped."""
        with self._changed:
            while (is_full := len(self._items) >= self.size) and not (self.is_closed or may_drop()):
                self._changed.wait(_POLL_SECONDS)
            if is_full:
                self._items.popleft()
            self._items.append(item)
            self._changed.notify_all()
        return is_full

    def get(self, seconds: float | None = None) -> _Item | None:
        """The oldest item. None if none comes in time, or if the queue is closed and empty."""
        with self._changed:
            self._changed.wait_for(lambda: self._items or self.is_closed, seconds)
            self._changed.notify_all()
            return self._items.popleft() if self._items else None

    def close(self) -> None:
        """The items that are left can still be taken."""
        with self._changed:
            self.is_closed = True
            self._changed.notify_all()

    def clear(self) -> int:
        """Returns how many items were dropped."""
        with self._changed:
            count = len(self._items)
            self._items.clear()
        return count
