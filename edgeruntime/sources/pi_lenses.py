"""How wide the Pi's camera modules see."""

import math

# By libcamera's `Model`: the stock lens's degrees across the whole sensor, and the sensor's width in pixels.
# The HQ and Global Shutter cameras are absent, as they take any lens.
_FULL_VIEWS = {
    "ov5647": (53.5, 2592),  # Camera Module 1
    "imx219": (62.2, 3280),  # Camera Module 2
    "imx708": (66.0, 4608),  # Camera Module 3
    "imx708_wide": (102.0, 4608),
    "imx500": (66.3, 4056),  # AI Camera
}


def field_of_view(model: str, crop: tuple[int, int, int, int] | None, size: tuple[int, int]) -> float | None:
    """Degrees across the longer side of a frame of `size`, or None for an unknown lens.

    `crop` is libcamera's `ScalerCrop`: the x, y, width and height of what the frame shows, in the sensor's own pixels.
    """
    view = _FULL_VIEWS.get(model.removesuffix("_noir"))
    if view is None or crop is None:
        return None
    degrees, sensor_width = view
    share = crop[2 if size[0] >= size[1] else 3] / sensor_width
    return 2 * math.degrees(math.atan(share * math.tan(math.radians(degrees / 2)))) or None
