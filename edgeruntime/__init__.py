"""The fernmark runtime: face landmarks in fixed point. It needs numpy alone."""

from edgeruntime.errors import FernmarkError, ModelFormatError
from edgeruntime.inference.face import Face
from edgeruntime.inference.model import Model, load_model
from edgeruntime.tracking.tracker import Tracker

__version__ = "0.2.0"
__all__ = ["Face", "FernmarkError", "Model", "ModelFormatError", "Tracker", "load_model"]
