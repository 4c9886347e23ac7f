"""Face landmarks for the Raspberry Pi. This is the runtime's API, which needs numpy alone.

The modules of this package are the `fernmark` command: converters, reports and benchmarks.
"""

from edgeruntime import *  # noqa: F403
from edgeruntime import __all__ as __all__
from edgeruntime import __version__ as __version__
