"""Tells a job's client when a model is fetched, or cannot be."""

import contextlib
import logging
from collections.abc import Callable, Iterator

log = logging.getLogger("unbabble.models")


class _Relay(logging.Handler):
    def __init__(self, tell: Callable[[str], None]) -> None:
        super().__init__(logging.INFO)
        self._tell = tell

    def emit(self, record: logging.LogRecord) -> None:
        self._tell(record.getMessage())


@contextlib.contextmanager
def model_news(tell: Callable[[str], None]) -> Iterator[None]:
    """Meanwhile, `tell` gets each sentence that the models log."""
    relay, level = _Relay(tell), log.level
    log.addHandler(relay)
    log.setLevel(min(log.getEffectiveLevel(), logging.INFO))
    try:
        yield
    finally:
        log.setLevel(level)
        log.removeHandler(relay)
