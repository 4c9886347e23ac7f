"""Real people: turned heads, groups, masks, far faces, real occlusion and closed eyes."""

from collections.abc import Iterator

import numpy as np

from edgeruntime import Face, Tracker
from edgeruntime.sources.pictures import list_pictures, read_picture
from fernmark.benchmarks import scenes
from fernmark.benchmarks.figures import Bench, Figure
from fernmark.benchmarks.tracking import follow
from fernmark_trainer.datasets import load_dataset
from fernmark_trainer.datasets.descriptions import DescribedFace, load_descriptions
from fernmark_trainer.described import find, occlusion_figures
from fernmark_trainer.evaluation import evaluate
from fernmark_trainer.findings import SURE, YAW_BANDS, Findings, face_meant
from fernmark_trainer.metrics import mean_of_known
from fernmark_trainer.parallel import run_all

_SUNGLASSES = ("test-hard/outdoor_160", "test-hard/outdoor_182", "test-lfpw/lfpw_image_0077")
_MOUTH = slice(48, 68)


def measure(bench: Bench) -> Iterator[Figure]:
    turned = find(bench.model, _table(bench, "test-turned/poses.csv"))
    yield from turned_heads(turned)
    yield from turning_away(bench)
    yield from held_still(bench, turned)
    yield from groups(bench)
    yield from masks(bench)
    yield from far_faces(bench)
    yield from merl_rav(bench)
    yield from covered(bench)
    yield from eyes(bench)


def _table(bench: Bench, name: str) -> tuple[DescribedFace, ...]:
    folder, table = name.split("/")
    return load_descriptions(bench.folder(f"faces/{folder}") / table)


def _number(value: float | None) -> float:
    return np.nan if value is None else value


def _percent(share: float | None) -> float:
    return 100 * _number(share)


def turned_heads(turned: Findings) -> Iterator[Figure]:
    for (name, limits), goal in zip(YAW_BANDS.items(), (98, 88, 60), strict=True):
        band = turned.turned(*limits)
        yield Figure(f"Found at a yaw of {name}, %", _percent(band.found), f">= {goal}", f"{len(band.labels)} faces")
    for (name, limits), most in zip(YAW_BANDS.items(), (3.2, 6, 12), strict=True):
        yield Figure(
            f"Error of yaw at {name}, degrees", _number(turned.turned(*limits).angle_error("yaw")), f"<= {most}"
        )
    yield Figure("Error of pitch at 0-45, degrees", _number(turned.turned(0, 45).angle_error("pitch")), "<= 4")
    yield Figure("Sure but wrong, %", _percent(turned.sure_but_wrong), "<= 5")


def turning_away(bench: Bench) -> Iterator[Figure]:
    tracker, clip = Tracker(bench.model), scenes.clip(bench.folder("clips") / "turning-away.mp4")
    frames = [tracker.update(gray, time) for _, (gray, time) in zip(range(6), clip, strict=False)]
    turns = [abs(faces[0].pose["yaw"]) if faces and faces[0].pose else 0 for faces in frames]
    note = ", ".join(f"{turn:.0f}" if turn else "none" for turn in turns)
    yield Figure("Least turn read in frames 0-5 of turning-away, degrees", min(turns), ">= 40", note)


def held_still(bench: Bench, turned: Findings) -> Iterator[Figure]:
    band = turned.turned(35, 65)
    sure = [
        (label, face.pose["yaw"])
        for label, face in zip(band.labels, band.faces, strict=True)
        if face and face.pose and (face.confidence or 0) > SURE
    ]

    def slide(index: int) -> float:
        label, yaw = sure[index]
        gray = label.read()
        last = face_meant(follow(bench.model, scenes.noisy_copies(gray, 30, index))[-1], label.box, gray.shape)
        return abs(last.pose["yaw"] - yaw) if last else np.inf

    slides = np.array(run_all(slide, range(len(sure))))
    yield Figure(
        "Faces at 35-65 degrees, held still, that are lost or slide by over 8, %",
        _percent(mean_of_known(slides > 8)),
        "<= 5",
        f"of {len(slides)} faces, {np.isinf(slides).sum()} lost",
    )


def groups(bench: Bench) -> Iterator[Figure]:
    people = find(bench.model, _table(bench, "test-people/labels.csv"))
    yield Figure("Faces of test-people found, %", _percent(people.found), ">= 95", f"{len(people.labels)} faces")
    worst = min(_percent(group.found) for group in people.grouped("group").values())
    yield Figure("Its worst group's shortfall from that, points", _percent(people.found) - worst, "<= 5")
    for grouping in ("group", "gender", "age"):
        for name, group in people.grouped(grouping).items():
            yield Figure(f"Found, {grouping} {name}, %", _percent(group.found), "", f"{len(group.labels)} faces")


def masks(bench: Bench) -> Iterator[Figure]:
    results = run_all(
        lambda path: bench.model.detect(read_picture(path)), list_pictures(bench.folder("faces/test-masks"))
    )
    yield Figure("Pictures of test-masks with a face, %", _percent(mean_of_known(list(map(bool, results)))), ">= 70")
    flags = [faces[0].occlusion[_MOUTH] > 0.5 for faces in results if faces and faces[0].occlusion is not None]
    yield Figure("Mouth points of their largest faces flagged, %", _percent(mean_of_known(flags)), ">= 85")


def far_faces(bench: Bench) -> Iterator[Figure]:
    tracker, clip = Tracker(bench.model, min_size=24), scenes.clip(bench.folder("clips") / "far-walking.mp4")
    has_face = [bool(tracker.update(gray, time)) for gray, time in clip]
    yield Figure("Frames of far-walking with a face at `--min-size 24`, %", _percent(mean_of_known(has_face)), ">= 50")


def merl_rav(bench: Bench) -> Iterator[Figure]:
    figures = evaluate(bench.model, load_dataset(bench.folder("faces/test-turned") / "points.json")).figures()
    occlusion, calibration = figures["occlusion"] or {}, figures["calibration"] or {}
    yield Figure("Error on MERL-RAV, visible points", figures["error"], "<= 5.2")
    yield Figure("Those within 2.146 sigma, %", _percent(calibration.get("within_90_percent_circle")), ">= 85, <= 95")
    yield Figure("Occlusion on MERL-RAV: AUC", _number(occlusion.get("auc")), ">= 0.92")
    recall = _percent(occlusion.get("recall_at_80_precision"))
    yield Figure("Occlusion on MERL-RAV: recall at 80% precision, %", recall, ">= 25", _at_half(occlusion))


def _at_half(occlusion: dict[str, float | None]) -> str:
    precision, recall = (_percent(occlusion.get(name)) for name in ("precision", "recall"))
    return f"over 0.5: precision {precision:.0f}, recall {recall:.0f}"


def covered(bench: Bench) -> Iterator[Figure]:
    model = bench.model
    occlusion = occlusion_figures(model, _table(bench, "test-hidden/labels.csv")) or {}
    yield Figure("Occlusion on test-hidden: AUC", _number(occlusion.get("auc")))
    recall = _percent(occlusion.get("recall_at_80_precision"))
    yield Figure("Occlusion on test-hidden: recall at 80% precision, %", recall, ">= 50", _at_half(occlusion))

    def eye_scores(face: Face | None) -> list[float]:
        both = model.scheme.left_eye, model.scheme.right_eye
        return [face.occlusion[list(eye)].mean() if face and face.occlusion is not None else np.nan for eye in both]

    labels = {face.origin: face for face in bench.faces("test-hard", "test-lfpw").faces}
    scores = {}
    for name in _SUNGLASSES:
        label = labels[str(bench.folder("faces") / f"{name}.pts")]
        gray = label.read()
        scores[name.split("/")[1]] = eye_scores(face_meant(model.detect(gray), scenes.label_box(label), gray.shape))
    note = "; ".join(f"{name} {left:.2f}, {right:.2f}" for name, (left, right) in scores.items())
    flagged = sum(left > 0.5 and right > 0.5 for left, right in scores.values())
    yield Figure("Pairs of dark sunglasses with both eyes flagged, of 3", flagged, "= 3", note)


def eyes(bench: Bench) -> Iterator[Figure]:
    found = find(bench.model, _table(bench, "test-eyes/labels.csv"))
    shut, wide = (_percent(found.eyes_right(closed)) for closed in (True, False))
    note = f"closed {shut:.1f}, open {wide:.1f}, found {_percent(found.found):.1f}"
    yield Figure("Eyes of test-eyes read right, %", (shut + wide) / 2, ">= 95", note)
