"""The stage itself: from each frame's faces to its events."""

from collections.abc import Iterable

from edgeruntime.events import policy
from edgeruntime.events.event import Event, event
from edgeruntime.events.eyes import EyeWatcher
from edgeruntime.events.mouth import MouthWatcher
from edgeruntime.face.face import Face, set_eyes


class _Person:
    __slots__ = ("arrived_at", "eyes", "frame", "mouth", "seen_at")

    def __init__(self, id: int, time: float, closed_after: float) -> None:
        self.arrived_at = self.seen_at = time
        self.frame = -1  # the last one that showed them
        self.eyes, self.mouth = EyeWatcher(id, closed_after), MouthWatcher(id)


class Watcher:
    """One for each stream. No event spans a gap in a face's frames."""

    def __init__(self, closed_after: float) -> None:
        self._closed_after, self._frame = closed_after, 0
        self._people: dict[int, _Person] = {}

    def departures(self, ids: Iterable[int]) -> list[Event]:
        """For ids that the tracker has given up. One from an interrupted frame may never have arrived."""
        gone = [(id, self._people.pop(id)) for id in ids if id in self._people]
        return [event("left", id, person.seen_at, person.seen_at - person.arrived_at) for id, person in gone]

    def interrupt(self) -> None:
        """Drop all that is in progress, as after a cut."""
        self._frame += 1

    def watch(self, faces: list[Face], time: float, events: list[Event]) -> None:
        """Add a frame's events to the list, and set its faces' eyes against each person's usual opening."""
        self._frame += 1
        for face in faces:
            id, eyes_open = face.id, face.eyes_open
            assert id is not None
            if (person := self._people.get(id)) is None:
                person = self._people[id] = _Person(id, time, self._closed_after)
                events.append(event("arrived", id, time))
            step, eyes, mouth = time - person.seen_at, person.eyes, person.mouth
            if step > policy.GAP_SECONDS or person.frame != self._frame - 1:
                step = 0.0
                eyes.interrupt()
                mouth.interrupt()
            person.seen_at, person.frame = time, self._frame
            if eyes_open is not None:
                set_eyes(face, eyes.update(time, step, eyes_open, events), eyes.closed_share)
            if time >= mouth.due:
                mouth.update(time, face.mouth_open or 0.0, events)
