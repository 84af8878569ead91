"""Tells a job's client what holds the job up: a model that is fetched, or code that is compiled."""

import contextlib
import logging
from collections.abc import Callable, Iterator

Tell = Callable[[str, bool], None]  # a sentence, and whether it is about a model

log = logging.getLogger("unbabble")


class _Relay(logging.Handler):
    def __init__(self, tell: Tell) -> None:
        super().__init__(logging.INFO)
        self._tell = tell

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.INFO:
            self._tell(record.getMessage(), record.name == "unbabble.models")


@contextlib.contextmanager
def news_to(tell: Tell) -> Iterator[None]:
    """Meanwhile, `tell` gets each sentence that the package logs for users."""
    relay, level = _Relay(tell), log.level
    log.addHandler(relay)
    log.setLevel(min(log.getEffectiveLevel(), logging.INFO))
    try:
        yield
    finally:
        log.setLevel(level)
        log.removeHandler(relay)
