"""The fernmark runtime: face landmarks in fixed point. It needs numpy alone."""

from edgeruntime.api.drawing import draw
from edgeruntime.api.model import Model, load_model
from edgeruntime.api.tracker import Tracker
from edgeruntime.errors import FernmarkError, ModelFormatError
from edgeruntime.face.face import Face, Gaze, Pose
from edgeruntime.sources.base import Frame
from edgeruntime.sources.frames import open_frames

__version__ = "0.3.0"
__all__ = ["Face", "FernmarkError", "Frame", "Gaze", "Model", "ModelFormatError", "Pose", "Tracker"]
__all__ += ["draw", "load_model", "open_frames"]
