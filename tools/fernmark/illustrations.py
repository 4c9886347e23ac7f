"""Draws the pictures in docs/images: `python -m fernmark.illustrations DATA docs/images`."""

import io
import itertools
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from edgeruntime import Model, Tracker, load_model
from edgeruntime.api.drawing import draw
from edgeruntime.api.model import data_of
from edgeruntime.files import write_atomically
from edgeruntime.model.scales import UNIT
from edgeruntime.sources.base import Capture
from edgeruntime.sources.files import video_frames
from edgeruntime.sources.pictures import pillow
from fernmark.reports import plots
from fernmark_trainer import load_dataset
from fernmark_trainer.common import shapes
from fernmark_trainer.learning import clusters, probes

_ANIMATED = range(0, 180, 3)  # frames of the clip


def animation(model: Model, clip: Path) -> bytes:
    """A GIF of the points alone, tracked in a real clip."""
    tracker, pictures = Tracker(model, max_faces=1), []
    for index, frame in enumerate(itertools.islice(video_frames(clip, Capture()), _ANIMATED.stop)):
        faces = tracker.update(frame.gray, frame.time)
        if index in _ANIMATED:
            drawn = draw(np.full_like(frame.gray, 28), faces)
            picture = pillow().fromarray(drawn[..., ::-1])
            picture.thumbnail((480, 300))
            pictures.append(picture.quantize(16))
    content = io.BytesIO()
    pictures[0].save(content, "GIF", save_all=True, append_images=pictures[1:], duration=100, loop=0)
    return content.getvalue()


def histograms(model: Model, data: Path) -> Figure:
    labels = shapes.as_complex(np.array([face.points for face in load_dataset(data).faces]))
    shares = clusters.distance_histograms(
        shapes.with_mirrors(shapes.normalise(shapes.of_model(data_of(model)), labels), model.scheme)
    )
    figure = Figure((12, 3.8), layout="constrained")
    curves, matrix, mapped = figure.subplots(1, 3, width_ratios=(1.4, 1.2, 1))
    for own, cluster in zip(shares, data_of(model).clusters, strict=True):
        curves.plot(own, color=f"C{cluster}", alpha=0.5, linewidth=1)
    curves.set(title="Each landmark's distances to the others", xlabel="Bin, from near to far", ylabel="Share")
    figure.colorbar(matrix.imshow(clusters.similarities(shares), cmap="Greens"))
    matrix.set(title="Similarity of the histograms", xlabel="Landmark")
    plots.draw_clusters(mapped, data_of(model))
    return figure


def retina(model: Model) -> Figure:
    figure = Figure((8, 3.8), layout="constrained")
    whole, scattered = figure.subplots(1, 2)
    centre = plots.draw_outline(whole, data_of(model), "The retinal pattern at one landmark")[54]
    for spot in probes.RETINA:
        whole.add_patch(
            Circle(shapes.as_rows(centre + spot).tolist(), abs(spot) / 2 + 0.002, color=plots.GREEN, alpha=0.25)
        )
    mean = plots.draw_outline(scattered, data_of(model), "The probes of one hybrid stage")
    scattered.scatter(
        *shapes.as_rows(shapes.probe_places(mean, data_of(model).stages[5].probes)), s=4, color=plots.GREEN
    )
    return figure


def pose(model: Model) -> Figure:
    solid = data_of(model).shape_3d
    assert solid is not None
    (x, y, z), cos, sin = solid / UNIT, np.cos(np.radians(25)), np.sin(np.radians(25))
    views = {
        "all 0": x + 1j * y,
        "yaw +25": x * cos - z * sin + 1j * y,
        "pitch +25": x + 1j * (y * cos + z * sin),
        "roll +25": (x + 1j * y) * complex(cos, sin),
    }
    figure = Figure((10, 2.6), layout="constrained")
    panels = figure.subplots(1, 4, sharex=True, sharey=True)
    for axes, (title, shape) in zip(panels, views.items(), strict=True):
        axes.scatter(*shapes.as_rows(plots.draw_outline(axes, data_of(model), title, shape)), s=6, color=plots.GREEN)
    for label, tip in (("x", (-0.45, -0.6)), ("y", (-0.75, -0.3))):
        panels[0].annotate(label, (-0.75, -0.6), tip, arrowprops={"arrowstyle": "<-"}, ha="center", va="center")
    panels[0].set(xlim=(-0.8, 0.7), ylim=(0.7, -0.65))
    return figure


def main(data: Path, folder: Path) -> None:
    model = load_model()
    write_atomically(folder / "tracking.gif", animation(model, data / "video/hands-over-face.mp4"))
    for name, figure in {
        "clusters": histograms(model, data / "faces/train"),
        "retina": retina(model),
        "pose": pose(model),
    }.items():
        plots.save(figure, folder / f"{name}.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
