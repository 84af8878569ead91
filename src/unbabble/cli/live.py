"""The `live` command."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from unbabble.cli.display import LOG_EVERY, say
from unbabble.cli.parameters import Strength, Voices
from unbabble.errors import UnbabbleError

if TYPE_CHECKING:
    from unbabble.jobs.live import Meter

PIPE = "-"
BAR, FLOOR = 16, -64  # characters, and the dB at their left end


def live(
    source: str | None = None,
    /,
    *,
    output: Annotated[str | None, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)] = None,
    voice: Voices = None,
    strength: Strength = 1.0,
    separate: bool = False,
    speakers: int | None = None,
    method: str = "auto",
    rate: int = 48_000,
    channels: int | None = None,
    encoding: Literal["s16le", "s32le", "f32le"] = "s16le",
    buffer: float = 40,
    list_devices: bool = False,
) -> None:
    """Extract or separate as the sound arrives, between sound devices or in a pipe.

    Args:
        source: A device's number or part of its name, or - for raw samples on stdin. By default, the microphone.
        output: The same, for the result. By default, stdout if the source is -, and otherwise the speakers.
        separate: Split the voices, one to each output channel, instead of removing noise.
        speakers: How many voices to split into. It implies --separate.
        method: auto, guided or two-step; with --separate, auto, iva or kurtosis.
        rate: Samples a second, 48000 by default.
        channels: Channels of the source. By default 1, or 2 with --separate.
        encoding: How raw samples are stored, s16le by default.
        buffer: Milliseconds that each device holds, 40 by default. Raise it if blocks are dropped.
        list_devices: Print the sound devices, and stop.
    """
    from unbabble.dsp.arrays import check_rate
    from unbabble.jobs import devices
    from unbabble.jobs.live import Meter, pipe_writer, pump, read_pipe, stream_maker, warm_up

    if list_devices:
        found = devices.list_devices()
        for device in found:
            say("{index:3}  {name}, {system}  ({inputs} in, {outputs} out, {rate} Hz)".format(**device), sys.stdout)
        if not found:
            say("There are no sound devices; connect one, or give - to use pipes.")
        return
    if not 10 <= buffer <= 2000:
        raise UnbabbleError(f"the buffer is {buffer:g} ms; give from 10 to 2000")
    output = PIPE if source == PIPE and output is None else output
    if (source == PIPE and sys.stdin.isatty()) or (output == PIPE and sys.stdout.isatty()):
        raise UnbabbleError("- stands for raw samples, which a terminal cannot give or take; use it in a pipe")
    separate = separate or speakers is not None
    rate, channels = check_rate(rate), 1 + separate if channels is None else channels
    make_stream = stream_maker(rate, channels, voice or [], method, strength, separate, speakers)
    stream, outputs, meter = make_stream(), warm_up(make_stream, rate, channels), Meter()
    stdin: Any = sys.stdin.buffer
    with contextlib.ExitStack() as stack:
        if source == PIPE:
            blocks = read_pipe(stdin, channels, encoding, meter)
        else:
            blocks = stack.enter_context(devices.microphone(source, rate, channels, buffer / 1000, meter))
        if output == PIPE:
            write = pipe_writer(sys.stdout.fileno(), encoding)
        else:
            write = stack.enter_context(devices.speaker(output, rate, outputs, buffer / 1000, meter))
        say(f"Running at {rate} Hz, {channels} in and {outputs} out, {1000 * stream.latency / rate:.0f} ms of delay.")
        if source is None and output is None:
            say("Wear headphones, or the speakers will feed back. Ctrl-C stops.")
        tick = stack.enter_context(_levels(meter, rate))
        with contextlib.suppress(KeyboardInterrupt):
            pump(stream, blocks, write, meter, tick, trim=output == PIPE)
    say(f"{meter.samples / rate:.1f} s of sound, {meter.dropped} block(s) dropped.")


@contextlib.contextmanager
def _levels(meter: "Meter", rate: int) -> Iterator[Callable[[], None]]:
    """A meter that is redrawn on a terminal, and elsewhere a line now and then."""
    terminal, last = sys.stderr.isatty(), time.monotonic()

    def level(peak: float) -> str:
        decibels = min(max(20 * math.log10(peak + 1e-9), -99), 0)
        bar = "#" * round(BAR * (1 - decibels / FLOOR))
        return f"[{bar:{BAR}}] {decibels:3.0f} dB"

    def tick() -> None:
        nonlocal last
        if time.monotonic() - last >= (0.1 if terminal else LOG_EVERY):
            line = f"in {level(meter.peak_in)}  out {level(meter.peak_out)}  dropped {meter.dropped}"
            print(line, end="\r" if terminal else "\n", file=sys.stderr, flush=True)
            last, meter.peak_in, meter.peak_out = time.monotonic(), 0.0, 0.0

    try:
        yield tick
    finally:
        if terminal:
            print(file=sys.stderr)
