"""Face landmarks for the Raspberry Pi. This is the runtime's API, which needs numpy alone.

The modules of this package are the `fernmark` command: converters, reports and benchmarks.
"""

from edgeruntime import Face, FernmarkError, Model, ModelFormatError, Tracker, __version__, load_model

__all__ = ["Face", "FernmarkError", "Model", "ModelFormatError", "Tracker", "__version__", "load_model"]
