"""From decoded frames to the pictures that a player would show: upright, with square pixels, from 0 to 255."""

import math
import re
import threading
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from edgeruntime.errors import FernmarkError
from edgeruntime.model.scales import MAX_SIDE

_FIRST_PYAV_WITH_TAGS = 13


def check_size(name: str, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise FernmarkError(f"{name}: more than {MAX_SIDE} pixels on a side")


class Shown(NamedTuple):
    """A decoded frame. It is converted only when asked, which any thread may do, even after the video is closed."""

    frame: Any
    scaler: "_Scaler"
    matrix: tuple[float, float, float, float]

    def gray(self) -> np.ndarray:
        """(H, W) uint8."""
        return self._upright(self.scaler.convert(self.frame, "gray"))

    def colour(self) -> np.ndarray:
        """(H, W, 3) BGR uint8."""
        return self._upright(self.scaler.convert(self.frame, "bgr24"))

    def _upright(self, picture: np.ndarray) -> np.ndarray:
        a, b, c, d = self.matrix
        across, down = a, d
        if _is_sideways(self.matrix):
            picture, across, down = picture.swapaxes(0, 1), c, b
        return np.ascontiguousarray(picture[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])


def _is_sideways(matrix: tuple[float, float, float, float]) -> bool:
    return abs(matrix[1]) > abs(matrix[0])


class Display:
    """For one stream, made before its first frame is decoded. `size` is the upright width and height to scale to."""

    def __init__(self, av: Any, stream: Any, name: str, size: tuple[int, int] | None) -> None:
        self._av, self._decoder, self._name, self._size = av, stream.codec_context, name, size
        # A display matrix's a, b, c and d: the pixel (x, y) is shown at (a x + c y, b x + d y).
        self._matrix = (1.0, 0.0, 0.0, 1.0)
        # The container's pixel shape overrides the codec's, which may change along the stream.
        own_aspect = stream.sample_aspect_ratio
        self._fixed_aspect = own_aspect if own_aspect != self._decoder.sample_aspect_ratio else None
        if int(av.__version__.partition(".")[0]) < _FIRST_PYAV_WITH_TAGS:
            self._read_description(stream)
        self._layout: tuple[int, int, str] | None = None
        self._scaler = _Scaler(av, name, (0, 0))

    def show(self, frame: Any) -> Shown:
        layout = frame.width, frame.height, frame.format.name
        if frame.key_frame or layout != self._layout:
            self._read_matrix(frame)
            size = self._size_before_turning(frame)
            if (layout, size) != (self._layout, self._scaler.size):
                self._layout, self._scaler = layout, _Scaler(self._av, self._name, size)
        return Shown(frame, self._scaler, self._matrix)

    def _size_before_turning(self, frame: Any) -> tuple[int, int]:
        if self._size:
            return self._size[::-1] if _is_sideways(self._matrix) else self._size
        aspect = self._fixed_aspect or self._decoder.sample_aspect_ratio or 1
        return max(round(frame.width * aspect), 1), frame.height

    def _read_matrix(self, frame: Any) -> None:
        # `frame.side_data` would tie the frame into a cycle, and its pixels would wait for the garbage collector.
        if tag := self._av.sidedata.sidedata.SideDataContainer(frame).get("DISPLAYMATRIX"):
            a, b, _, c, d = np.frombuffer(tag, np.int32)[:5].tolist()
            self._matrix = a, b, c, d

    def _read_description(self, stream: Any) -> None:
        """Older PyAV, such as Raspberry Pi OS Bookworm's, gives the container's tags only in its printed summary."""
        logging = self._av.logging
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


class _Scaler:
    """For frames of one size and pixel format. `size` is the width and height to give them."""

    def __init__(self, av: Any, name: str, size: tuple[int, int]) -> None:
        check_size(name, *size)
        self._av, self._name, self.size = av, name, size
        self._graphs: dict[str, Any] = {}
        self._locks = {"gray": threading.Lock(), "bgr24": threading.Lock()}  # tracking never waits for the preview

    def convert(self, frame: Any, pixel_format: str) -> np.ndarray:
        with self._locks[pixel_format]:
            try:
                if pixel_format not in self._graphs:
                    self._graphs[pixel_format] = self._graph(frame, pixel_format)
                self._graphs[pixel_format].push(frame)
                return self._graphs[pixel_format].pull().to_ndarray()
            except self._av.FFmpegError:
                raise FernmarkError(f"{self._name}: its {frame.format.name} frames cannot be converted") from None

    def _graph(self, frame: Any, pixel_format: str) -> Any:
        """Filters, and not `frame.reformat`, which in older PyAV ignores whether the luma runs from 16 or from 0."""
        method = "area" if self.size[0] <= frame.width else "bicubic"
        # The scaler refuses some tags that cameras write, and would go through RGB to get one luma from another.
        untagged = "color_primaries=unknown:color_trc=unknown" + ":colorspace=unknown" * (pixel_format == "gray")
        graph = self._av.filter.Graph()
        last = graph.add(
            "buffer", f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1000"
        )
        for step in (
            ("setparams", untagged),
            ("scale", f"{self.size[0]}:{self.size[1]}:flags={method}:out_range=full"),
            ("format", pixel_format),
            ("buffersink",),
        ):
            following = graph.add(*step)
            last.link_to(following)
            last = following
        graph.configure()
        return graph
