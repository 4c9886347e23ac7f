"""An evaluation as text, and as one self-contained HTML page."""

import base64
import html
from typing import Any

import numpy as np

from edgeruntime import Face
from edgeruntime.drawing import draw_faces, encode
from edgeruntime.errors import require
from edgeruntime.sources.pictures import opencv
from fernmark_trainer import shapes
from fernmark_trainer.evaluation import Evaluation

WORST_FACES = 24
_TILE = 320
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>fernmark evaluation</title>
<style>
body {{ margin: 24px auto; max-width: 1180px; padding: 0 16px; color: #1c2420; font: 15px/1.45 system-ui, sans-serif; }}
main {{ display: flex; flex-wrap: wrap; gap: 32px; align-items: start; }}
td {{ padding: 3px 0; border-bottom: 1px solid #e3e8e5; }}
td + td {{ padding-left: 24px; text-align: right; font-variant-numeric: tabular-nums; }}
section {{ display: grid; grid-template-columns: repeat(auto-fill, minmax(260px, 1fr)); gap: 16px; }}
figure {{ margin: 0; overflow-wrap: anywhere; font-size: 13px; }}
img {{ max-width: 100%; border-radius: 6px; }}
</style>
<h1>{title}</h1>
<main><table>{rows}</table><img alt="The cumulative error curve" src="{curve}"></main>
<h2>The worst faces</h2>
<p>The fit is green, or magenta where it says hidden, with a circle where it is unsure. The labels are blue crosses.</p>
<section>{faces}</section>
</html>
"""


def figure_rows(figures: dict[str, Any]) -> list[tuple[str, str]]:
    """Names and values, without those that the model or the labels cannot supply."""
    occlusion, calibration = figures["occlusion"] or {}, figures["calibration"] or {}
    rows = [
        ("Faces", figures["faces"], "d"),
        (f"Error, % of {figures['error_unit']}", figures["error"], ".2f"),
        ("Error, % of inter-ocular distance", figures["error_inter_ocular"], ".2f"),
        ("Median error", figures["median_error"], ".2f"),
        ("Failure rate (error over 10)", figures["failure_rate"] / 100, ".1%"),
        ("AUC of the error curve up to 10", figures["auc"], ".3f"),
        *((f"Error of the {part}", error, ".2f") for part, error in figures["error_by_part"].items()),
        ("Points flagged as hidden", occlusion.get("flagged"), ".1%"),
        ("Occlusion precision", occlusion.get("precision"), ".1%"),
        ("Occlusion recall", occlusion.get("recall"), ".1%"),
        ("Occlusion recall at 80% precision", occlusion.get("recall_at_80_precision"), ".1%"),
        ("Points within 2.146 sigma (ideally 90%)", calibration.get("within_90_percent_circle"), ".1%"),
        ("Spearman correlation of sigma with error", calibration.get("sigma_spearman"), ".2f"),
        ("The same within a landmark", calibration.get("sigma_spearman_within_landmark"), ".2f"),
        ("Mean confidence", calibration.get("mean_confidence"), ".3f"),
        ("AUC of confidence for failures", calibration.get("confidence_auc"), ".3f"),
    ]
    return [(name, format(value, style)) for name, value, style in rows if value is not None]


def html_report(evaluation: Evaluation, title: str) -> bytes:
    plots, figures, errors = require("fernmark.plots", "train", "--report"), evaluation.figures(), evaluation.errors
    faces = (
        f'<figure><img alt="" src="{_data_url(_drawn(evaluation, index), "jpeg")}">'
        f"<figcaption><b>{errors[index]:.1f}</b> {html.escape(evaluation.labels[index].origin)}</figcaption></figure>"
        for index in np.argsort(-errors)[:WORST_FACES]
    )
    return _PAGE.format(
        title=html.escape(title),
        rows="".join(f"<tr><td>{html.escape(name)}</td><td>{value}</td></tr>" for name, value in figure_rows(figures)),
        curve=_data_url(plots.rendered(plots.error_curve(errors, figures["error_unit"])), "png"),
        faces="\n".join(faces),
    ).encode(errors="replace")


def _drawn(evaluation: Evaluation, index: int) -> bytes:
    cv2, label, fit = opencv("--report"), evaluation.labels[index], evaluation.fits[index]
    x0, y0, x1, y1 = shapes.bounds(shapes.as_complex(np.vstack([label.points, fit.points])))
    scale = _TILE / (1.35 * max(x1 - x0, y1 - y0))
    shift = _TILE / 2 - scale * np.array([x0 + x1, y0 + y1]) / 2
    tile = cv2.warpAffine(label.read(), np.column_stack([scale * np.eye(2), shift]), (_TILE, _TILE))
    tile = cv2.cvtColor(tile, cv2.COLOR_GRAY2BGR)
    for point in scale * label.points[np.isfinite(label.points[:, 0])] + shift:
        cv2.drawMarker(
            tile, np.rint(point).astype(int).tolist(), (255, 170, 40), cv2.MARKER_TILTED_CROSS, 5, 1, cv2.LINE_AA
        )
    moved = Face(
        scale * fit.points + shift, fit.confidence, None if fit.sigma is None else scale * fit.sigma, fit.occlusion
    )
    return encode(draw_faces(tile, [moved], evaluation.scheme), ".jpg")


def _data_url(picture: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
