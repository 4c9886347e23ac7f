"""Logging a lasting fault once, and not at every retry."""

import logging

log = logging.getLogger("fernmark")


class Trouble:
    """What is wrong with a source or an output. `text` is empty when all is well; any thread may read it."""

    def __init__(self) -> None:
        self.text = ""

    def report(self, text: str) -> None:
        if text != self.text:
            self.text = text
            log.warning("%s", text)

    def clear(self, note: str = "") -> None:
        """`note` is logged if there was a fault."""
        if self.text and note:
            log.info("%s", note)
        self.text = ""
