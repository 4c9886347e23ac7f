"""Starting on numpy, and moving to numba once that has compiled."""

import logging
import sys
import threading

from edgeruntime.api.model import Model, engine_of, load_model
from edgeruntime.daemon.settings import Settings
from edgeruntime.kernels import backends

log = logging.getLogger("fernmark")


def first_model(settings: Settings) -> Model:
    """Only a backend that the user named is waited for."""
    return load_model(settings.model, "numpy" if settings.backend == "auto" else settings.backend)


def move_to_best_backend(model: Model, settings: Settings) -> None:
    """Returns at once."""
    if backends.resolve(settings.backend) != model.backend:
        threading.Thread(target=_compile, args=(model,), name="compiler", daemon=True).start()


def _compile(model: Model) -> None:
    # numpy gives up the interpreter's lock a hundred times a frame, and would wait 5 ms each time to get it back.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(5e-5)
    try:
        engine_of(model).use_backend("numba")
        log.info("now using numba")
    except Exception as error:
        log.warning("staying on numpy, as numba failed: %s", str(error).strip().partition("\n")[0])
    finally:
        sys.setswitchinterval(interval)
