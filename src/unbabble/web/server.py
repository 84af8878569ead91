"""The life of the server: its socket, its folder and its signals."""

import contextlib
import errno
import shutil
import signal
import socket
import sys
import tempfile
import threading
import webbrowser
from pathlib import Path

import uvicorn

from unbabble.errors import UnbabbleError
from unbabble.web.app import create_app
from unbabble.web.desk import Desk

LOOPBACK = "127.0.0.1"
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
# Windows has its own numbers for sockets, WSAEADDRINUSE and WSAEACCES, which `os.strerror` does not know.
REFUSALS = {
    **dict.fromkeys([errno.EADDRINUSE, 10048], "another program uses it, perhaps another unbabble"),
    **dict.fromkeys([errno.EACCES, 10013], "the system keeps it for other programs"),
}


def serve(port: int, open_browser: bool) -> None:
    """Serve the page on this computer alone, until interrupted. Port 0 takes any free one."""
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(_listen(port))
        port = listener.getsockname()[1]
        desk = stack.enter_context(contextlib.closing(Desk(Path(stack.enter_context(_folder(port))))))
        server = uvicorn.Server(uvicorn.Config(create_app(desk), log_level="warning", timeout_graceful_shutdown=2))
        if threading.current_thread() is threading.main_thread():
            # uvicorn repeats a signal once it has stopped, which would end the process before the folder is deleted.
            for number in STOP_SIGNALS:
                stack.callback(signal.signal, number, signal.signal(number, server.handle_exit))
        address = f"http://{LOOPBACK}:{port}/"
        print(f"unbabble is at {address} (Ctrl-C stops it)", file=sys.stderr, flush=True)
        if open_browser:  # a terminal's browser would block
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.run([listener])


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = REFUSALS.get(error.errno or 0, error.strerror)
        raise UnbabbleError(f"cannot listen on port {port}: {cause}; choose another with --port") from error
    # asyncio leaves Nagle's algorithm on for a socket that it did not make, which holds each answer for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _folder(port: int) -> tempfile.TemporaryDirectory[str]:
    """A private folder. The port is ours now, so any other named for it was left by a server that was killed."""
    prefix = f"unbabble-page-{port}-"
    for stale in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        shutil.rmtree(stale, ignore_errors=True)
    return tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True)
