"""From decoded frames to the pictures that a player would show: upright, with square pixels, from 0 to 255."""

import itertools
import math
import re
import threading
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from edgeruntime.errors import FernmarkError
from edgeruntime.model.scales import MAX_SIDE
from edgeruntime.sources.base import contiguous, fitted
from edgeruntime.sources.packets import pyav, pyav_version

_FIRST_PYAV_WITH_TAGS = 13


def check_size(name: str, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise FernmarkError(f"{name}: more than {MAX_SIDE} pixels on a side")


class Scaler:
    """Converts one source's frames. Threads may share it, and grey never waits for colour."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._graphs: dict[str, tuple[object, Any]] = {}  # by pixel format, with the frames that each was built for
        self._locks = {"gray": threading.Lock(), "bgr24": threading.Lock()}

    def convert(self, frame: Any, size: tuple[int, int], pixel_format: str) -> np.ndarray:
        layout = frame.width, frame.height, frame.format.name, size
        with self._locks[pixel_format]:
            built_for, graph = self._graphs.get(pixel_format, (None, None))
            try:
                if built_for != layout:
                    graph = _filter_graph(frame, size, pixel_format)
                    self._graphs[pixel_format] = layout, graph
                graph.push(frame)
                return graph.pull().to_ndarray()
            except pyav().FFmpegError:
                raise FernmarkError(f"{self.name}: its {frame.format.name} frames cannot be converted") from None


def _filter_graph(frame: Any, size: tuple[int, int], pixel_format: str) -> Any:
    """Filters, and not `frame.reformat`, which in older PyAV ignores whether the luma runs from 16 or from 0."""
    method = "area" if size[0] <= frame.width else "bicubic"
    # The scaler refuses some tags that cameras write, and would go through RGB to get one luma from another.
    untagged = "color_primaries=unknown:color_trc=unknown" + ":colorspace=unknown" * (pixel_format == "gray")
    graph = pyav().filter.Graph()
    filters = (
        graph.add("buffer", f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1000"),
        graph.add("setparams", untagged),
        graph.add("scale", f"{size[0]}:{size[1]}:flags={method}:out_range=full"),
        graph.add("format", pixel_format),
        graph.add("buffersink"),
    )
    for first, second in itertools.pairwise(filters):
        first.link_to(second)
    graph.configure()
    return graph


class Shown(NamedTuple):
    """A decoded frame. It is converted only when asked, which any thread may do, even after the video is closed."""

    frame: Any
    scaler: Scaler
    size: tuple[int, int]  # before turning
    matrix: tuple[float, float, float, float]

    def gray(self, may_be_a_view: bool) -> np.ndarray:
        """(H, W) uint8. The tracker reads a turned view in place, and copying one would take longer than tracking."""
        return self._upright("gray") if may_be_a_view else contiguous(self._upright("gray"))

    def colour(self) -> np.ndarray:
        """(H, W, 3) BGR uint8."""
        return contiguous(self._upright("bgr24"))

    def _upright(self, pixel_format: str) -> np.ndarray:
        picture = self.scaler.convert(self.frame, self.size, pixel_format)
        a, b, c, d = self.matrix
        across, down = a, d
        if abs(b) > abs(a):
            picture, across, down = picture.swapaxes(0, 1), c, b
        return picture[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]


class Display:
    """For one stream, made before its first frame is decoded. Upright frames are scaled to fit `box`."""

    def __init__(self, stream: Any, scaler: Scaler, box: tuple[int, int] | None) -> None:
        self._decoder, self._scaler, self._box = stream.codec_context, scaler, box
        check_size(scaler.name, self._decoder.width, self._decoder.height)
        # A display matrix's a, b, c and d: the pixel (x, y) is shown at (a x + c y, b x + d y).
        self._matrix = (1.0, 0.0, 0.0, 1.0)
        # The container's pixel shape overrides the codec's, which may change along the stream.
        own_aspect = stream.sample_aspect_ratio
        self._fixed_aspect = own_aspect if own_aspect != self._decoder.sample_aspect_ratio else None
        if pyav_version() < _FIRST_PYAV_WITH_TAGS:
            self._read_description(stream)
        self._stored_size = self._size = (0, 0)

    def show(self, frame: Any) -> Shown:
        if frame.key_frame or (frame.width, frame.height) != self._stored_size:
            self._read_matrix(frame)
            aspect = self._fixed_aspect or self._decoder.sample_aspect_ratio or 1
            box = self._box[::-1] if self._box and abs(self._matrix[1]) > abs(self._matrix[0]) else self._box
            self._stored_size, self._size = (frame.width, frame.height), fitted(frame.width * aspect, frame.height, box)
            check_size(self._scaler.name, *self._size)
        return Shown(frame, self._scaler, self._size, self._matrix)

    def _read_matrix(self, frame: Any) -> None:
        # `frame.side_data` would tie the frame into a cycle, and its pixels would wait for the garbage collector.
        if tag := pyav().sidedata.sidedata.SideDataContainer(frame).get("DISPLAYMATRIX"):
            a, b, _, c, d = np.frombuffer(tag, np.int32)[:5].tolist()
            self._matrix = a, b, c, d

    def _read_description(self, stream: Any) -> None:
        """Older PyAV, such as Raspberry Pi OS Bookworm's, gives the container's tags only in its printed summary."""
        logging = pyav().logging
        level = logging.get_level()
        logging.set_level(logging.INFO)
        try:
            summary = stream.container.dumps_format().split("  Stream #")
        finally:
            logging.set_level(level)
        description = next((part for part in summary if re.match(rf"0:{stream.index}\D", part)), "")
        if aspect := re.search(r", SAR (\d+):([1-9]\d*) DAR", description):
            self._fixed_aspect = Fraction(int(aspect[1]), int(aspect[2]))
        if rotation := re.search(r"rotation of (-?[\d.]+) degrees", description):
            angle = math.radians(float(rotation[1]))  # anticlockwise
            self._matrix = math.cos(angle), -math.sin(angle), math.sin(angle), math.cos(angle)
