"""`python tools/benchmarks SUITE...` measures the code of this clone, whatever else is installed."""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    clone = Path(__file__).resolve().parents[2]
    folders = [str(clone), str(clone / "trainer"), str(clone / "tools")]
    sys.path[:0] = folders
    os.environ["PYTHONPATH"] = os.pathsep.join(folders)  # for the processes that suites start

    from benchmarks.command import main

    main()
