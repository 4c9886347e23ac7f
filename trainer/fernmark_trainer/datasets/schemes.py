"""The built-in landmark schemes."""

from edgeruntime.model.scheme import Indices, Scheme


def mirror_from_pairs(points: int, pairs: list[tuple[int, int]]) -> Indices:
    mirror = list(range(points))
    for left, right in pairs:
        mirror[left], mirror[right] = right, left
    return tuple(mirror)


def _run(first: int, last: int) -> Indices:
    return tuple(range(first, last + 1)) if first <= last else tuple(range(first, last - 1, -1))


def _ring(first: int, last: int) -> Indices:
    return (*_run(first, last), first)


def _facing(*runs: tuple[int, int]) -> list[tuple[int, int]]:
    """Pair the points of each run, first with last and so on inwards."""
    return [pair for first, last in runs for pair in zip(_run(first, last), _run(last, first), strict=True)]


def _scheme(name: str, points: int, pairs: list, outlines: list[tuple[str, Indices]], **parts: Indices) -> Scheme:
    names, lines = zip(*outlines, strict=True)
    return Scheme(name, points, mirror_from_pairs(points, pairs), outlines=lines, parts=names, **parts)


_IBUG_EYES = _run(36, 41), (45, 44, 43, 42, 47, 46)
IBUG_68 = _scheme(
    "ibug-68",
    68,
    [*_facing((0, 16), (17, 26), (31, 35), (48, 54), (55, 59), (60, 64), (65, 67)), *zip(*_IBUG_EYES, strict=True)],
    [
        *[("jaw", _run(0, 16)), ("brows", _run(17, 21)), ("brows", _run(22, 26))],
        *[("nose", _run(27, 30)), ("nose", _run(31, 35)), ("eyes", _ring(36, 41)), ("eyes", _ring(42, 47))],
        *[("mouth", _ring(48, 59)), ("mouth", _ring(60, 67))],
    ],
    left_eye=_IBUG_EYES[0],
    right_eye=_IBUG_EYES[1],
    mouth=_run(60, 67),
)

COFW_29 = _scheme(
    "cofw-29",
    29,
    [(0, 1), (2, 3), (4, 6), (5, 7), (8, 9), (10, 11), (12, 14), (13, 15), (16, 17), (18, 19), (22, 23)],
    [
        *[("brows", (0, 4, 2, 5, 0)), ("brows", (1, 6, 3, 7, 1))],
        *[("eyes", (8, 12, 10, 13, 8)), ("eyes", (9, 14, 11, 15, 9)), ("eyes", (16,)), ("eyes", (17,))],
        *[("nose", (18, 20, 19, 21, 18)), ("mouth", (22, 24, 23, 27, 22)), ("mouth", (22, 25, 23, 26, 22))],
        ("jaw", (28,)),
    ],
    left_eye=(8, 12, 10, 13),
    right_eye=(9, 14, 11, 15),
    mouth=(22, 25, 23, 26),
    pupils=(16, 17),
)

_WFLW_EYES = _run(60, 67), (72, 71, 70, 69, 68, 75, 74, 73)
WFLW_98 = _scheme(
    "wflw-98",
    98,
    [
        *_facing((0, 32), (55, 59), (76, 82), (83, 87), (88, 92), (93, 95), (96, 97)),
        *zip(_run(33, 41), (*_run(46, 42), *_run(50, 47)), strict=True),
        *zip(*_WFLW_EYES, strict=True),
    ],
    [
        *[("jaw", _run(0, 32)), ("brows", _ring(33, 41)), ("brows", _ring(42, 50))],
        *[("nose", _run(51, 54)), ("nose", _run(55, 59)), ("eyes", _ring(60, 67)), ("eyes", _ring(68, 75))],
        *[("mouth", _ring(76, 87)), ("mouth", _ring(88, 95)), ("eyes", (96,)), ("eyes", (97,))],
    ],
    left_eye=_WFLW_EYES[0],
    right_eye=_WFLW_EYES[1],
    mouth=_run(88, 95),
    pupils=(96, 97),
)

BUILT_IN = {scheme.name: scheme for scheme in (IBUG_68, COFW_29, WFLW_98)}
