"""An evaluation's figures in words: each with a name, a unit and what it means."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fernmark_trainer.datasets.descriptions import ANGLES
from fernmark_trainer.evaluation.findings import LEAST_OVERLAP, SURE, WRONG_YAW
from fernmark_trainer.evaluation.metrics import CIRCLE_OF_90, FAILURE

Figures = dict[str, Any]
_AUC = "1 is perfect, and 0.5 is guessing."
_MOVEMENTS = {"yaw": "Turning to the side.", "pitch": "Nodding.", "roll": "Tilting towards a shoulder."}


class Line(NamedTuple):
    name: str
    value: float | None
    unit: str = ""  # a value in "% of faces", "% of points" or "%" is given as a share from 0 to 1
    meaning: str = ""

    @property
    def number(self) -> str:
        if self.unit in ("% of faces", "% of points", "%"):
            return f"{100 * (self.value or 0):.1f}"
        return format(self.value, "d" if isinstance(self.value, int) else ".2f" if self.unit else ".3f")


class Section(NamedTuple):
    title: str
    introduction: str
    lines: list[Line]


def sections(figures: Figures) -> list[Section]:
    """Without what the model or the labels cannot supply."""
    written = (
        section for part in (_errors, _found, _pose, _eyes, _occlusion, _calibration) for section in part(figures)
    )
    known = (section._replace(lines=[line for line in section.lines if line.value is not None]) for section in written)
    return [section for section in known if section.lines]


def as_text(figures: Figures) -> str:
    """Control characters in a group's name are escaped, so that a table cannot drive the terminal."""
    rows = [f"{'Faces':48}{figures['faces']:>7}"]
    for section in sections(figures):
        rows += ["", section.title]
        for line in section.lines:
            name = line.name if line.name.isprintable() else repr(line.name)
            rows.append(f"  {name:46}{line.number:>7} {line.unit}".rstrip())
    return "\n".join(rows)


def _errors(figures: Figures) -> Iterator[Section]:
    if "error" not in figures:
        return
    unit, with_hidden = f"% of {figures['error_unit']}", figures["error_with_hidden_points"]
    scale = (
        "the distance between its pupils. That is about 63 mm in an adult, so an error of 5 is about 3 mm."
        if figures["error_unit"] == "inter-pupil distance"
        else "a stand-in for the distance between its pupils, which these labels do not have."
    )
    yield Section(
        "Error of the points" + ", counting visible ones only" * (with_hidden is not None),
        f"A face's error is the mean distance from the model's points to their labels, in percent of {scale} "
        "Lower is better. Every face counts, since the model is told where it is.",
        [
            Line("Mean error", figures["error"], unit),
            Line("Median error", figures["median_error"], unit, "Half of the faces have less."),
            *(Line(f"Error of the {part}", error, unit) for part, error in figures["error_by_part"].items()),
            Line("Mean error with hidden points too", with_hidden, unit, "A hidden point's label is itself a guess."),
            Line(
                "Mean error, inter-ocular",
                figures["error_inter_ocular"],
                "% of inter-ocular distance",
                "The same error against the distance between the eyes' outer corners, as many papers give it.",
            ),
            Line(
                f"Failure rate (error over {FAILURE})",
                figures["failure_rate"] / 100,
                "% of faces",
                "Such a fit is visibly wrong.",
            ),
            Line(
                f"Area under the error curve (AUC) up to {FAILURE}",
                figures["auc"],
                "",
                "1 if every point is exact, and 0 if every face fails.",
            ),
        ],
    )


def _found(figures: Figures) -> Iterator[Section]:
    lines = [Line("Found", figures.get("found"), "% of faces")]
    for grouping, groups in (figures.get("found_by") or {}).items():
        lines += [
            Line(f"Found, {grouping} {name} ({_count(group)})", group["found"], "% of faces")
            for name, group in groups.items()
        ]
    lines += [
        Line(f"Found at a yaw of {name} ({_count(band)})", band["found"], "% of faces")
        for name, band in _bands(figures).items()
    ]
    yield Section(
        "Finding the faces",
        "Here the model searches each whole picture, with its default settings. A face is found if the model's box and "
        f"the label's share {LEAST_OVERLAP:.0%} of their joint area or, where the label has no box, if the model's box "
        "holds the picture's centre.",
        lines,
    )


def _count(group: Figures) -> str:
    return f"{group['faces']} face" + "s" * (group["faces"] != 1)


def _bands(figures: Figures) -> dict[str, Figures]:
    return figures["pose"]["by_yaw"] if figures.get("pose") else {}


def _pose(figures: Figures) -> Iterator[Section]:
    if not (pose := figures.get("pose")):
        return
    lines = []
    for angle in ANGLES:
        lines.append(Line(f"Error of {angle}", pose[f"{angle}_error"], "degrees", _MOVEMENTS[angle]))
        lines += [
            Line(f"Error of {angle} at a yaw of {name}", band[f"{angle}_error"], "degrees")
            for name, band in _bands(figures).items()
        ]
    meaning = (
        f"Of the heads turned by 45 degrees or more that get a confidence over {SURE}, "
        f"those whose yaw is more than {WRONG_YAW} degrees off."
    )
    yield Section(
        "Head pose of the faces found",
        "The mean difference between the model's angle and the label's. A yaw of 0 faces the camera; 90 is a profile.",
        [*lines, Line("Sure but wrong", pose["sure_but_wrong"], "% of faces", meaning)],
    )


def _eyes(figures: Figures) -> Iterator[Section]:
    if eyes := figures.get("eyes"):
        yield Section(
            "Eyes",
            "Eyes read as closed when their mean opening is under 0.5. A face that is not found counts as wrong.",
            [
                Line(f"{state.title()} eyes read right", eyes[f"{state}_read_right"], "% of faces")
                for state in ("closed", "open")
            ],
        )


def _occlusion(figures: Figures) -> Iterator[Section]:
    if not (occlusion := figures.get("occlusion")):
        return
    yield Section(
        "Hidden points" + ", judged without the jaw" * (occlusion["auc"] is not None),
        "The model gives each point a probability that something covers it (occlusion), and flags it above 0.5. "
        + "The jaw is left out of the comparison with the labels, as labellers disagree about hair there."
        * (occlusion["auc"] is not None),
        [
            Line("Points flagged as hidden", occlusion["flagged"], "% of points"),
            Line("Occlusion precision", occlusion["precision"], "%", "Of the flagged points, those really hidden."),
            Line("Occlusion recall", occlusion["recall"], "%", "Of the hidden points, those flagged."),
            Line(
                "Occlusion recall at 80% precision",
                occlusion["recall_at_80_precision"],
                "%",
                "The same, with the threshold moved until four flags in five are right.",
            ),
            Line(
                "AUC of occlusion",
                occlusion["auc"],
                "",
                f"The chance that a hidden point gets a higher probability than a visible one. {_AUC}",
            ),
        ],
    )


def _calibration(figures: Figures) -> Iterator[Section]:
    if not (calibration := figures.get("calibration")):
        return
    yield Section(
        "Whether the model knows when it is wrong"
        + ", on visible points" * (figures["error_with_hidden_points"] is not None),
        "Sigma is the model's own estimate of how far off a point is. Confidence is its estimate, from 0 to 1, of the "
        "chance that a face's fit is no failure.",
        [
            Line(
                f"Points within {CIRCLE_OF_90} sigma of their label",
                calibration["within_90_percent_circle"],
                "% of points",
                "90 is ideal. Less means that the model is too sure of itself, and more that it is too cautious.",
            ),
            Line(
                "Rank correlation of sigma with error",
                calibration["sigma_spearman"],
                "",
                "1 if a larger sigma always goes with a larger error, and 0 if sigma says nothing (Spearman's).",
            ),
            Line(
                "The same within a landmark",
                calibration["sigma_spearman_within_landmark"],
                "",
                "Each landmark is compared only with itself on other faces, which is harder.",
            ),
            Line("Mean confidence", calibration["mean_confidence"], "", "Ideally the share of faces that do not fail."),
            Line(
                "AUC of confidence",
                calibration["confidence_auc"],
                "",
                f"The chance that a good fit gets a higher confidence than a failure. {_AUC}",
            ),
        ],
    )
