"""What every command does the same way: one-line errors, logging to standard error, and exit codes."""

import argparse
import io
import logging
import os
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

from edgeruntime.errors import FernmarkError
from edgeruntime.secrets import scrubbed

log = logging.getLogger("fernmark")


class ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {scrubbed(message)} (see --help)\n")


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return "out of memory" if isinstance(error, MemoryError) else str(error)


def run_command(command: Callable[[], int | None]) -> int:
    """Returns the exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' names may not fit the terminal's encoding
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("fernmark: %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        code = command() or 0
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python complains as it flushes at exit
        return 0
    except KeyboardInterrupt:
        return 130
    except (FernmarkError, OSError, MemoryError) as error:
        log.error("%s", describe(error))
        return 1
    finally:
        log.removeHandler(handler)


def leave(code: int) -> NoReturn:
    """Exit. A thread stuck in a camera driver or in the compiler could crash an orderly shutdown, so skip that then."""
    if threading.active_count() > 1:
        sys.stderr.flush()
        os._exit(code)
    sys.exit(code)
