"""Writing to a pipe whose reader may have gone."""

import contextlib
import errno
import sys
from collections.abc import Iterator

# Windows has no SIGPIPE or EPIPE for this, as CPython's `subprocess` also allows for (bpo-19612, bpo-30418).
CLOSED = {errno.EPIPE, errno.EINVAL} if sys.platform == "win32" else {errno.EPIPE}


@contextlib.contextmanager
def to_pipe() -> Iterator[None]:
    """Around a write: a closed pipe raises `BrokenPipeError` on every system."""
    try:
        yield
    except OSError as error:
        if error.errno in CLOSED:
            raise BrokenPipeError(errno.EPIPE, "the reader has gone") from error
        raise
