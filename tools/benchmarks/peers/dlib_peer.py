"""dlib's frontal face detector and its shape predictor."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np


class Dlib:
    def __init__(self, model: str) -> None:
        self._dlib = importlib.import_module("dlib")
        self._detector, self._predictor = self._dlib.get_frontal_face_detector(), self._dlib.shape_predictor(model)

    def boxes(self, gray: np.ndarray, doublings: int = 0) -> list[tuple[float, float, float, float]]:
        """It sees faces from 80 pixels, and from half that size for each doubling of the picture."""
        return [(box.left(), box.top(), box.right(), box.bottom()) for box in self._detector(gray, doublings)]

    def predict(self, item: tuple[np.ndarray, Sequence[float]]) -> Any:
        """dlib's own result for a picture and a box. This is the call to time."""
        return self._predictor(item[0], self._dlib.rectangle(*map(int, item[1])))

    def points(self, gray: np.ndarray, box: Sequence[float]) -> np.ndarray:
        """(n, 2) pixels."""
        return np.array([(point.x, point.y) for point in self.predict((gray, box)).parts()], float)

    def find(self, gray: np.ndarray, doublings: int = 0) -> list[np.ndarray]:
        """Each face's points."""
        return [self.points(gray, box) for box in self.boxes(gray, doublings)]
