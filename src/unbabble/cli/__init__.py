"""The `unbabble` command. Heavy modules load inside the command that needs them, so that `--help` is quick."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from unbabble.cli import commands, live, models
from unbabble.cli.display import explain_waits, say
from unbabble.errors import UnbabbleError

FAILED, MISUSED, INTERRUPTED = 1, 2, 130


def build_app() -> App:
    app = App(
        name="unbabble",
        help="Take voices out of recordings. Try `unbabble demo` first.",
        help_format="plaintext",
        default_parameter=Parameter(negative=(), show_default=False),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    order: list[Callable[..., int | None]] = [
        commands.demo,
        commands.enroll,
        commands.extract,
        commands.separate,
        commands.diarize,
        commands.debleed,
        commands.dereverb,
        commands.mix,
        live.live,
        commands.score,
        commands.serve,
        models.models,
    ]
    for place, command in enumerate(order):
        app.command(command, sort_key=place)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    # The package runs its own threads. Left alone, OpenBLAS starts more, which spin while they wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if arguments is None:  # a process of its own, where searching the modules for garbage would take a fifth of a run
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with explain_waits():
            return build_app()(arguments, exit_on_error=False, print_error=False) or 0
    except CycloptsError as error:
        say(f"unbabble: {' '.join(str(error).split())} See --help.")
        return MISUSED
    except UnbabbleError as error:
        say(f"unbabble: {error}")
        return FAILED
    except MemoryError:
        say("unbabble: there is not enough memory; close other programs, or set UNBABBLE_THREADS=1")
        return FAILED
    except KeyboardInterrupt:
        say("unbabble: stopped")
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return FAILED
    finally:
        signal.signal(signal.SIGTERM, previous)
