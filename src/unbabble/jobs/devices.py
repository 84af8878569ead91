"""Microphones and speakers, through PortAudio's own buffers: no Python runs on its thread."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.errors import UnbabbleError
from unbabble.jobs.extras import needs_extra
from unbabble.jobs.live import Meter

BLOCK_SECONDS = 0.01
POLL_SECONDS = 0.002
DEAD_SECONDS = 5.0
MOST_BACKLOG = 2  # buffers of input; what waits longer is dropped, so that the delay cannot grow


def _sounddevice() -> Any:
    try:
        with needs_extra("live", "a sound device"):
            import sounddevice
    except OSError as error:
        raise UnbabbleError(
            "sound devices need the PortAudio library; install it (Debian and Ubuntu: apt install libportaudio2), "
            "or give - to use pipes"
        ) from error
    return sounddevice


def list_devices() -> list[dict[str, Any]]:
    """Each device's index, name, sound system, channels in and out, and usual rate."""
    library = _sounddevice()
    return [
        {
            "index": device["index"],
            "name": device["name"],
            "system": library.query_hostapis(device["hostapi"])["name"],
            "inputs": device["max_input_channels"],
            "outputs": device["max_output_channels"],
            "rate": round(device["default_samplerate"]),
        }
        for device in library.query_devices()
    ]


def _chosen(kind: str, device: str | None) -> int | str | None:
    """Windows lists each device once for each of its sound systems, and sounddevice refuses a name that fits several.

    So a name is looked up in one system at a time, the default one first. What stays unclear is left to sounddevice.
    """
    if device is None or device.isdecimal():
        return device and int(device)
    library, words = _sounddevice(), device.casefold().split()
    fitting = [
        each
        for each in list_devices()
        if each[f"{kind}s"] and all(word in "{name}, {system}".format(**each).casefold() for word in words)
    ]
    fitting = [each for each in fitting if each["name"].casefold() == device.casefold()] or fitting
    systems, default = [each["system"] for each in fitting], library.query_hostapis(library.default.hostapi)["name"]
    fitting = [each for each in fitting if each["system"] == (default if default in systems else systems[0])]
    return fitting[0]["index"] if len(fitting) == 1 else device


@contextlib.contextmanager
def _opened(kind: str, device: str | None, rate: int, channels: int, buffer: float) -> Iterator[Any]:
    library = _sounddevice()
    name = f"the default {kind} device" if device is None else f"the {kind} device {device!r}"
    try:
        stream = (library.InputStream if kind == "input" else library.OutputStream)(
            rate,
            device=_chosen(kind, device),
            channels=channels,
            dtype="float32",
            latency=buffer,
        )
    except (library.PortAudioError, ValueError) as error:
        raise UnbabbleError(
            f"cannot open {name} with {channels} channel(s) at {rate} Hz ({' '.join(str(error).split())}); "
            "choose from `unbabble live --list-devices`, or give - to use pipes"
        ) from error
    with contextlib.closing(stream):
        yield stream, name


@contextlib.contextmanager
def _alive(name: str) -> Iterator[None]:
    try:
        yield
    except (_sounddevice().PortAudioError, TimeoutError) as error:
        raise UnbabbleError(f"{name} stopped working; connect it again and restart") from error


def _wait(available: Callable[[], int], least: int) -> int:
    """Wait here rather than in PortAudio, which hangs on a device that has gone and is deaf to Ctrl-C."""
    deadline = time.monotonic() + DEAD_SECONDS
    while (samples := available()) < least:
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(POLL_SECONDS)
    return samples


@contextlib.contextmanager
def microphone(device: str | None, rate: int, channels: int, buffer: float, meter: Meter) -> Iterator[Iterator[Floats]]:
    """Blocks from a device, named by its index or part of its name. `buffer` is in seconds."""
    size = round(BLOCK_SECONDS * rate)

    def blocks() -> Iterator[Floats]:
        with _alive(name):
            stream.start()
            while True:
                if (waiting := _wait(lambda: stream.read_available, 1)) > MOST_BACKLOG * buffer * rate:
                    stream.read(waiting)
                    meter.dropped += waiting // size
                else:
                    samples, overflowed = stream.read(waiting)
                    meter.dropped += overflowed
                    yield np.ascontiguousarray(samples.T)

    with _opened("input", device, rate, channels, buffer) as (stream, name):
        yield blocks()


@contextlib.contextmanager
def speaker(
    device: str | None, rate: int, channels: int, buffer: float, meter: Meter
) -> Iterator[Callable[[Floats], None]]:
    """A function that plays a block."""

    def put(samples: Floats) -> bool:
        ran_dry = False
        while len(samples):
            room = _wait(lambda: stream.write_available, 1)
            ran_dry |= stream.write(samples[:room])
            samples = samples[room:]
        return ran_dry

    def play(block: Floats) -> None:
        samples = np.ascontiguousarray(block.T)
        with _alive(name):
            if not stream.active:
                stream.start()
                put(np.concatenate([cushion, samples]))
            elif put(samples):
                meter.dropped += 1
                put(cushion)

    cushion = np.zeros((round(0.75 * buffer * rate), channels), np.float32)  # so that a late block is not heard
    with _opened("output", device, rate, channels, buffer) as (stream, name):
        yield play
        time.sleep(stream.latency)  # plays what is left
