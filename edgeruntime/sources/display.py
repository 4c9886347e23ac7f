"""From decoded frames to the pictures that a player would show: upright, with square pixels, from 0 to 255."""

import math
import re
from fractions import Fraction
from typing import Any

import numpy as np

from edgeruntime.errors import FernmarkError
from edgeruntime.model.scales import MAX_SIDE

_FIRST_PYAV_WITH_TAGS = 13


def check_size(name: str, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise FernmarkError(f"{name}: more than {MAX_SIDE} pixels on a side")


class Display:
    """For one stream, made before its first frame is decoded. `size` is the upright width and height to scale to."""

    def __init__(self, av: Any, stream: Any, name: str, size: tuple[int, int] | None, colour: bool) -> None:
        self._av, self._decoder, self._name, self._size = av, stream.codec_context, name, size
        self._pixel_format = "bgr24" if colour else "gray"
        # A display matrix's a, b, c and d: the pixel (x, y) is shown at (a x + c y, b x + d y).
        self._matrix = (1.0, 0.0, 0.0, 1.0)
        # The container's pixel shape overrides the codec's, which may change along the stream.
        own_aspect = stream.sample_aspect_ratio
        self._fixed_aspect = own_aspect if own_aspect != self._decoder.sample_aspect_ratio else None
        if int(av.__version__.partition(".")[0]) < _FIRST_PYAV_WITH_TAGS:
            self._read_description(stream)
        self._layout: tuple[int, int, str] | None = None
        self._scaled_size = (0, 0)
        self._graph: Any = None

    def picture(self, frame: Any) -> np.ndarray:
        """(H, W) grey or (H, W, 3) BGR uint8."""
        layout = frame.width, frame.height, frame.format.name
        if frame.key_frame or layout != self._layout:
            self._read_matrix(frame)
            size = self._size_before_turning(frame)
            if (layout, size) != (self._layout, self._scaled_size):
                self._layout, self._scaled_size, self._graph = layout, size, self._converter(frame, size)
        try:
            self._graph.push(frame)
            picture = self._graph.pull().to_ndarray()
        except self._av.FFmpegError:
            raise FernmarkError(f"{self._name}: its {frame.format.name} frames cannot be converted") from None
        a, b, c, d = self._matrix
        across, down = a, d
        if self._is_sideways:
            picture, across, down = picture.swapaxes(0, 1), c, b
        return np.ascontiguousarray(picture[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])

    @property
    def _is_sideways(self) -> bool:
        return abs(self._matrix[1]) > abs(self._matrix[0])

    def _size_before_turning(self, frame: Any) -> tuple[int, int]:
        if self._size:
            return self._size[::-1] if self._is_sideways else self._size
        aspect = self._fixed_aspect or self._decoder.sample_aspect_ratio or 1
        return max(round(frame.width * aspect), 1), frame.height

    def _converter(self, frame: Any, size: tuple[int, int]) -> Any:
        """Filters, and not `frame.reformat`, which in older PyAV ignores whether the luma runs from 16 or from 0."""
        check_size(self._name, *size)
        method = "area" if size[0] <= frame.width else "bicubic"
        # The scaler refuses some tags that cameras write, and would go through RGB to get one luma from another.
        untagged = "color_primaries=unknown:color_trc=unknown" + ":colorspace=unknown" * (self._pixel_format == "gray")
        graph = self._av.filter.Graph()
        last = graph.add(
            "buffer", f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1000"
        )
        for step in (
            ("setparams", untagged),
            ("scale", f"{size[0]}:{size[1]}:flags={method}:out_range=full"),
            ("format", self._pixel_format),
            ("buffersink",),
        ):
            following = graph.add(*step)
            last.link_to(following)
            last = following
        graph.configure()
        return graph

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
