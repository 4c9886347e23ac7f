"""The trainer's independent streams of random numbers. Each job has its own, so that any of them can be resumed."""

import enum

import numpy as np


class Stream(enum.IntEnum):
    SPLIT = 0
    MATERIALS = 1
    TRAINING_PICTURES = 2
    VALIDATION_PICTURES = 3
    TRAINING_STARTS = 4
    VALIDATION_STARTS = 5
    READOUT_PICTURES = 6
    READOUT_NON_FACES = 7
    READOUT_STARTS = 8
    READOUT_NON_FACE_STARTS = 9
    STAGES = 10
    CLUSTER_STARTS = 11
    READOUT_TREES = 12
    CALIBRATION_PICTURES = 13
    CALIBRATION_NON_FACES = 14
    CALIBRATION_STARTS = 15
    CALIBRATION_NON_FACE_STARTS = 16
    DETECTOR_VALIDATION_PICTURES = 17
    DETECTOR_WINDOWS = 20
    DETECTOR_TREES = 21
    DETECTOR_MINING = 22
    DETECTOR_VALIDATION_WINDOWS = 23

    def key(self, seed: int, *parts: int) -> list[int]:
        """A seed for numpy, which a caller may extend."""
        return [seed, self.value, *parts]

    def generator(self, seed: int, *parts: int) -> np.random.Generator:
        return np.random.default_rng(self.key(seed, *parts))
