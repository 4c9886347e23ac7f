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

    def points_by_part(self) -> dict[str, list[int]]:
        parts: dict[str, set[int]] = {}
        for name, outline in zip(self.parts, self.outlines, strict=True):
            parts.setdefault(name, set()).update(outline)
        return {name: sorted(points) for name, points in parts.items()}

    def restricted(self, kept: list[int]) -> "Scheme":
        """The scheme of only these landmarks, numbered anew. A part that loses a point is absent."""
        places = {point: place for place, point in enumerate(kept)}

        def renumbered(indices: Indices) -> Indices:
            return tuple(places[point] for point in indices) if places.keys() >= set(indices) else ()

        lines = [(part, line) for part, line in zip(self.parts, map(renumbered, self.outlines), strict=True) if line]
        return Scheme(
            f"{self.name}, {len(kept)} of its points",
            len(kept),
            renumbered(tuple(self.mirror[point] for point in kept)) if self.mirror else (),
            renumbered(self.left_eye),
            renumbered(self.right_eye),
            renumbered(self.mouth),
            renumbered(self.pupils),
            tuple(line for _, line in lines),
            tuple(part for part, _ in lines),
        )
