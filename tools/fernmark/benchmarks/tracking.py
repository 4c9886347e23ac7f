"""Identities, steadiness and lag, on real clips and on clips made from the test faces."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from edgeruntime import Face, Model, Tracker
from edgeruntime.inference.model import data_of
from edgeruntime.model.geometry import overlap
from edgeruntime.sources.pictures import read_picture
from fernmark.benchmarks import scenes
from fernmark.benchmarks.figures import Bench, Figure
from fernmark_trainer import shapes
from fernmark_trainer.datasets import Dataset, LabelledFace
from fernmark_trainer.evaluation import evaluate
from fernmark_trainer.parallel import run_all

PEOPLE = {"three-walking": 3, "two-heads-rolling": 2}  # the other clips show one
_CENTRE = 320 + 240j


def measure(bench: Bench) -> Iterator[Figure]:
    yield from real_clips(bench)
    yield from comings_and_goings(bench)
    yield from crossings(bench)
    yield from motion(bench)
    yield from steadiness(bench)


def follow(model: Model, frames: Iterable[np.ndarray]) -> list[list[Face]]:
    tracker = Tracker(model)
    return [tracker.update(gray, index / 30) for index, gray in enumerate(frames)]


def nearest(faces: list[Face], centre: complex) -> Face | None:
    """The test pictures may show other people too."""
    near = [face for face in faces if abs(shapes.as_complex(face.points).mean() - centre) < 50]
    return near[0] if near else None


def real_clips(bench: Bench) -> Iterator[Figure]:
    def play(path: Path) -> list[list[Face]]:
        tracker = Tracker(bench.model)
        return [tracker.update(gray, time) for gray, time in scenes.clip(path)]

    paths = sorted(path for path in bench.folder("video").iterdir() if path.suffix in (".mp4", ".mkv", ".gif"))
    results = dict(zip((path.stem for path in paths), run_all(play, paths), strict=True))
    shares = {name: 100 * np.mean([bool(faces) for faces in frames]) for name, frames in results.items()}
    worst = min((name for name in shares if name.startswith(("sign", "webcam"))), key=shares.__getitem__)
    hands = f"hands-over-face: {shares['hands-over-face']:.0f}"
    yield Figure("Frames with a face in the worst webcam or sign clip, %", shares[worst], ">= 95", hands)
    ids = {name: len({face.id for faces in frames for face in faces}) for name, frames in results.items()}
    wrong = [f"{name}: {count} ids" for name, count in ids.items() if count != PEOPLE.get(name, 1)]
    yield Figure(f"Clips without exactly one id a person, of {len(ids)}", len(wrong), "= 0", ", ".join(wrong))


def comings_and_goings(bench: Bench) -> Iterator[Figure]:
    def room(index: int) -> np.ndarray:
        return scenes.cv2.resize(read_picture(bench.negatives[index % len(bench.negatives)]), scenes.VGA)

    def starts_a_track(index: int) -> bool:
        return any(follow(bench.model, scenes.noisy_copies(room(index), 30, index)))

    fooled = run_all(starts_a_track, range(len(bench.negatives)))
    yield Figure("Face-free photographs that start a track in 1 s of noisy video, %", 100 * np.mean(fooled), "<= 1")

    def cut(index: int) -> tuple[float, int] | None:
        face, before = bench.common.faces[index], 5 + index % 12
        shown = scenes.placed(face.read(), face.points, _CENTRE, 60 + index % 7 * 25)[0]
        if nearest(bench.model.detect(shown), _CENTRE) is None:
            return None  # the detection figures count these
        results = follow(bench.model, [room(index)] * before + [shown] * 30 + [room(index)] * 10)
        seen = [at for at, faces in enumerate(results[before:]) if nearest(faces, _CENTRE)]
        return (seen[0] / 30, max(seen[-1] - 29, 0)) if seen else (np.inf, 0)

    waits, overstays = np.array(list(filter(None, run_all(cut, range(0, len(bench.common), 5))))).T
    yield Figure("Longest wait for a face that appears, s", waits.max(), "<= 0.5", f"{len(waits)} faces of 60-210 px")
    yield Figure("Most frames with a face after a cut to none", overstays.max(), "<= 2")


def crossing_faults(model: Model, frames: Iterable[tuple[np.ndarray, complex, complex]]) -> tuple[bool, bool] | None:
    """Whether the front face's id changed, and whether the rear one's did. None if either was not found at first."""
    tracker, has_met = Tracker(model), False
    rears: list[int | None] = []
    fronts: list[int | None] = []
    for index, (gray, rear, front) in enumerate(frames):
        if not has_met and abs(rear - front) < 140:
            if not (rears and fronts):
                return None
            has_met = True
        centres = {face.id: shapes.as_complex(face.points).mean() for face in tracker.update(gray, index / 30)}
        fronts += sorted(
            (id for id in centres if abs(centres[id] - front) < 20), key=lambda id: abs(centres[id] - front)
        )[:1]
        if abs(rear - front) >= 140:
            rears += [id for id, centre in centres.items() if abs(centre - rear) < 20]
    return len(set(fronts)) > 1, len(set(rears)) > 1 or rears[0] not in centres


def crossings(bench: Bench, faces: tuple[LabelledFace, ...] = ()) -> Iterator[Figure]:
    faces = faces or bench.common.faces

    def faults(seed: int) -> tuple[bool, bool] | None:
        rear, front = ((faces[at].read(), faces[at].points) for at in (5 * seed, 5 * seed + 3))
        return crossing_faults(bench.model, scenes.crossing(rear, front, seed))

    results = [result for result in run_all(faults, range(106)) if result][:100]
    front, rear = np.sum(results, axis=0)
    yield Figure(f"Crossings in which the front face's id changes, of {len(results)}", front, "= 0")
    yield Figure("Those in which the rear face does not get its own back", rear, "= 0")


def motion(bench: Bench) -> Iterator[Figure]:
    model, some = bench.model, Dataset(bench.common.faces[::5], bench.common.scheme)

    def tracked_errors(index: int) -> list[float]:
        tracker, errors = Tracker(model), []
        for at, (gray, truth) in enumerate(scenes.moving_clip(some.faces[index], index)):
            own = [face for face in tracker.update(gray, at / 30) if overlap(face.box, shapes.bounds(truth)) > 0.5]
            miss = np.abs(shapes.as_complex(own[0].points) - truth).mean() if own else np.nan
            errors.append(100 * miss / float(shapes.error_units(truth, shapes.of_model(data_of(model)), model.scheme)))
        return errors

    tracked = np.array(run_all(tracked_errors, range(len(some))))
    stills = np.broadcast_to(evaluate(model, some).errors[:, None], tracked.shape)
    found = np.isfinite(tracked)
    note = f"{100 * found.mean():.1f}% of frames tracked"
    yield Figure(
        "Tracked error on moving clips over `locate`'s on the stills",
        tracked[found].mean() / stills[found].mean(),
        "<= 1.1",
        note,
    )

    def roll_errors(index: int) -> list[float]:
        face, angles = some.faces[index], np.arange(61) * (-1) ** (index // 3)
        gray = face.read()
        results = follow(
            model, (scenes.placed(gray, face.points, _CENTRE, 150, angle)[0] for angle in [0] * 10 + angles.tolist())
        )
        faces = [nearest(faces, _CENTRE) for faces in results[9:]]
        rolls = np.array(
            [
                face.pose["roll"] if face and face.pose and faces[0] and face.id == faces[0].id else np.nan
                for face in faces
            ]
        )
        return np.abs(rolls[1:] - rolls[0] - angles).tolist()

    rolls = np.array(run_all(roll_errors, range(0, len(some), 3)))
    kept = np.isfinite(rolls).all(axis=1)
    yield Figure("Faces kept through a roll to 60 degrees, %", 100 * kept.mean(), ">= 95", f"{len(rolls)} faces")
    note = f"mean {rolls[kept].mean():.2f}, worst {rolls[kept].max():.1f}"
    yield Figure("Error of `roll` on the way, 99th percentile, degrees", np.percentile(rolls[kept], 99), "<= 3", note)


def steadiness(bench: Bench) -> Iterator[Figure]:
    model, faces = bench.model, bench.common.faces[::14]
    corners = model.scheme.left_eye[0], model.scheme.right_eye[0]

    def points_of(frames: list[np.ndarray]) -> np.ndarray | None:
        found = [nearest(faces, _CENTRE) for faces in follow(model, frames)]
        return np.array([face.points for face in found if face]) if all(found) else None

    def trial(index: int) -> tuple[float, float] | None:
        face: LabelledFace = faces[index]
        places = (
            scenes.placed(face.read(), face.points, centre, 150)[0] for centre in (_CENTRE, _CENTRE + 15 * 1j**index)
        )
        points = points_of(
            scenes.noisy_copies(next(places), 90, 2 * index) + scenes.noisy_copies(next(places), 45, 2 * index + 1)
        )
        if points is None:
            return None
        settled = points[-15:].mean(axis=0)
        lag = np.linalg.norm(points[92] - settled, axis=1).mean() / np.linalg.norm(
            settled[corners[0]] - settled[corners[1]]
        )
        return scenes.jitter(points[30:90], corners), 100 * lag

    jitters, lags = np.array(list(filter(None, run_all(trial, range(len(faces)))))).T
    yield Figure("Jitter", jitters.mean(), "<= 0.15", f"mean of {len(jitters)} faces, worst {jitters.max():.2f}")
    yield Figure(
        "Distance from rest two frames after a jump, % of eye span", lags.mean(), "<= 2", f"worst {lags.max():.2f}"
    )
