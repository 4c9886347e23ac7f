"""What each landmark of a model means."""

from dataclasses import dataclass

Indices = tuple[int, ...]


@dataclass(frozen=True)
class Scheme:
    """A set of landmarks. Indices are 0-based; left and right are the image's. A part that is absent is empty."""

    name: str
    points: int
    mirror: Indices = ()  # each point's counterpart in a mirrored picture
    left_eye: Indices = ()  # the points round the eye, in order, from the outer corner over the upper lid
    right_eye: Indices = ()
    mouth: Indices = ()  # the points round the opening, in order, from the left corner over the upper lip
    pupils: Indices = ()  # left and right, where the scheme has them
    outlines: tuple[Indices, ...] = ()  # lines to draw
    parts: tuple[str, ...] = ()  # the part of the face that each outline belongs to
