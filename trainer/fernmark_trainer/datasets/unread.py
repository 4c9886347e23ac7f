"""Label formats that are not read: naming them, and the way out."""

import re
from pathlib import Path

_HEAD_BYTES = 1 << 16
_CONVERT = "export or convert the labels as COCO keypoints"
_FROM_CVAT = "in CVAT, label each face as a skeleton and export as COCO Keypoints"
# The ending, what the file's beginning holds, the format's name, and the way out.
_SIGNS = (
    (".xml", rb"<annotations>\s*<(version|meta|image|track)\b", "CVAT XML", _FROM_CVAT),
    (".xml", rb"<annotation\b.*<pt\b", "LabelMe XML", _CONVERT),
    (".xml", rb"<annotation\b.*<(filename|object)>", "Pascal VOC XML", _CONVERT),
    (".json", rb'"shapes"\s*:\s*\[.*"(points|imagePath)"', "LabelMe JSON", _CONVERT),
    (".json", rb'"(from_name|keypointlabels)"\s*:', "Label Studio JSON", _CONVERT),
    (".json", rb'"(_via_\w+|shape_attributes)"\s*:', "VGG Image Annotator JSON", _CONVERT),
    (".json", rb'"categories"\s*:\s*\{.*"items"\s*:', "Datumaro JSON", _CONVERT),
    (".ljson", rb"", "Menpo LJSON", _CONVERT),
    (".txt", rb"\A\W*[0-9]+( +[0-2](\.[0-9]+)?){4,} *(\r|\n|\Z)", "YOLO text", _CONVERT),
    (".csv", rb"", "a CSV table", _CONVERT),
)
ENDINGS = frozenset(ending for ending, *_ in _SIGNS) - {".csv"}  # a table in a folder may be about anything


def unread_format(path: Path) -> str | None:
    """What to tell the user, if the file is in a known format that has no reader."""
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return None
    for ending, sign, name, way_out in _SIGNS:
        if path.suffix.lower() == ending and re.search(sign, head, re.S):
            return f"{path}: {name}, which fernmark does not read: {way_out}"
    return None
