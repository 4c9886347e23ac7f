"""What the log last said was wrong with the source, for the preview page."""

import logging
from pathlib import Path

from edgeruntime.secrets import scrubbed


class SourceLog(logging.Filter):
    """Notes the sources' messages and lets all pass. A source warns of a fault, and informs when that is over."""

    trouble: str | None = None

    def filter(self, record: logging.LogRecord) -> bool:
        if Path(record.pathname).parent.name == "sources":
            self.trouble = scrubbed(record.getMessage()) if record.levelno >= logging.WARNING else None
        return True


# It listens from the import on: a missing camera is logged only once, and before any output is open.
source_log = SourceLog()
logging.getLogger("fernmark").addFilter(source_log)
