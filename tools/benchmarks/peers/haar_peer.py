"""OpenCV's Haar detector, on one thread."""

import importlib

import numpy as np


class Haar:
    def __init__(self) -> None:
        cv2 = importlib.import_module("cv2")
        cv2.setNumThreads(1)
        self._cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")

    def find(self, gray: np.ndarray) -> list[tuple[float, float, float, float]]:
        """Each face's box."""
        found = np.reshape(self._cascade.detectMultiScale(gray, 1.1, 3, minSize=(48, 48)), (-1, 4))
        return [(x, y, x + width, y + height) for x, y, width, height in found.tolist()]
