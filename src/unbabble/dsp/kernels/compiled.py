"""The decorators for compiled inner loops, and their cache on disk."""

import contextlib
import functools
import hashlib
import logging
import pickle
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, codegen, event, serialize, types
from numba.core.runtime.nrt import rtsys

from unbabble.dsp.atomic import atomic_path
from unbabble.errors import UnbabbleError

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {
    # Everything but "nnan" and "ninf", so that a test for NaN or infinity still means something.
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    "error_model": "numpy",
    # A kernel that another calls would otherwise exist in two builds, which round differently. The run that
    # compiles would use one, and the runs that load the cache the other.
    "forceinline": True,
    "no_cfunc_wrapper": True,
}
PACKAGE = Path(__file__).parents[2]
SHARED = ("dsp", "models")  # the folders whose kernels and constants other folders' kernels may use

log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """Compile `function` on first use: serial, without the GIL, and cached on disk where a folder allows."""
    compiled = _compiled(function, nogil=True)
    if not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        with contextlib.suppress(RuntimeError):  # neither the install folder nor home is writable
            compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """For a function that only kernels call."""
    return cast(Function, _compiled(function, no_cpython_wrapper=True))


def _compiled(function: Callable[..., Any], **options: Any) -> Any:
    """numba would build it anew for each constant that a kernel passes. LLVM folds those in as it inlines."""
    compiled: Any = numba.njit(**OPTIONS, **options)(function)
    if template := getattr(compiled, "get_call_template", None):
        compiled.get_call_template = lambda given, named: template(tuple(map(types.unliteral, given)), named)
    return compiled


def target_features() -> list[str]:
    """The processor features that kernels are compiled for, such as "+avx2". They are part of the cache's key.

    A constant that goes into a kernel must follow these and not the machine, or another machine would load code that
    does not fit its arrays.
    """
    chosen = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    return str(codegen.get_host_cpu_features() if chosen is None else chosen).split(",")


@functools.cache
def stamp(folder: str) -> bytes:
    """A hash of all the source that can be compiled into a kernel of one of the package's folders."""
    sources = sorted(path for name in {folder, *SHARED} for path in (PACKAGE / name).rglob("*.py"))
    return hashlib.sha256(b"".join([numba.__version__.encode(), *map(Path.read_bytes, sources)])).digest()


class _Cache(caching.FunctionCache):
    """numba's cache, in numba's folders, with four changes.

    It notices edits to other files, so that no kernel outlives an upgrade of one that it calls. It has
    no index for processes to race over. A full disk fails no job. And loading does not set up the compiler, which
    would be a third of a short command's time.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._stamp = stamp(function.__module__.removeprefix("unbabble.").partition(".")[0])

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            stored = self._path(sig, target_context.codegen()).read_bytes()
            if stored.startswith(self._stamp):
                rtsys.initialize(target_context)
                return self._impl.rebuild(target_context, pickle.loads(stored.removeprefix(self._stamp)))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        if self._impl.check_cachable(data):
            with contextlib.suppress(UnbabbleError), atomic_path(self._path(sig, data.codegen)) as file:
                file.write_bytes(self._stamp + serialize.dumps(self._impl.reduce(data)))

    def _path(self, sig: Any, target: Any) -> Path:
        form = hashlib.sha256(repr((sig, target.magic_tuple())).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{form}.nbc")


class _Announcer(event.Listener):
    """Logs one line when this process first compiles, so that a front end can explain the wait."""

    _first = threading.Lock()

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("unbabble.") and self._first.acquire(False):
            log.info("Compiling for this processor; later runs skip this.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
