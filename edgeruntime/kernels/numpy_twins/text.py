"""Writing a face's numbers as text."""

import numpy as np

Array = np.ndarray


def write_text(template: Array, slots: Array, face: Array, text: Array) -> int:
    filled = template.tobytes() % tuple(face.take(slots).tolist())
    text.data[: len(filled)] = filled
    return len(filled)
