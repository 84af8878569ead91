"""Quality, decay times, speed and memory of `dereverb`: python benchmarks/dereverb.py [quality decay speed hour]"""

import functools
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr
from command import run
from common import AUDIO, best_time, print_table, yardstick
from nara_wpe.utils import istft, stft
from nara_wpe.wpe import wpe
from scipy.signal import butter, fftconvolve, sosfilt
from threadpoolctl import threadpool_limits

import unbabble
from unbabble.dsp.source import ArraySource
from unbabble.reverb import dereverb_source

RATE = 16_000
Pair = tuple[np.ndarray, np.ndarray]  # what the microphones hear, and the answer for the first of them


def nara(heard: np.ndarray) -> np.ndarray:
    """nara_wpe at the yardstick's settings."""
    spectra = stft(heard, 512, 128).transpose(2, 0, 1)
    dried = wpe(spectra, taps=40 if len(heard) == 1 else 30, delay=6, iterations=3)
    return istft(dried.transpose(1, 2, 0), 512, 128)[:, : heard.shape[1]]


def in_room(dry: np.ndarray, responses: np.ndarray, rate: int = RATE) -> Pair:
    """The answer is the direct sound and the 50 ms after it."""
    responses = np.atleast_2d(responses) / np.linalg.norm(np.atleast_2d(responses)[0])
    early = responses[0, : np.abs(responses[0]).argmax() + rate // 20]
    heard = fftconvolve(dry[None], responses, axes=-1)[:, : len(dry)]
    return heard.astype(np.float32), fftconvolve(dry, early)[: len(dry)].astype(np.float32)


def together(pairs: list[Pair]) -> Pair:
    return sum(heard for heard, _ in pairs), sum(early for _, early in pairs)


def cases() -> Iterator[tuple[str, Pair]]:
    scenes, rng = yardstick("scenes"), np.random.default_rng(0)
    arrays = [np.load(path)["rir"] for path in sorted(AUDIO.glob("rooms/*.npz")) if "office" not in path.stem]
    for k, places in enumerate(arrays):
        dry = scenes.voices(AUDIO, 3, 3 * k, 30)
        turns, moved = scenes.chat(dry, 30, rng), np.interp(np.arange(dry.shape[1]) / RATE, (14, 16), (0, 1))
        for name, mics in (("one microphone", [0]), ("two microphones", [0, -1])):
            yield f"Three people take turns, {name}", together([in_room(turns[n], places[n, mics]) for n in range(3)])
        both = [in_room(dry[0] * (1 - moved), places[0, 0]), in_room(dry[0] * moved, places[1, 0])]
        yield "A person changes seats", together(both)
    rooms = [scenes.load(path) for path in sorted(AUDIO.glob("echoes/*.flac"))]
    for kind in ("laugh", "song"):
        for k, path in enumerate(sorted(AUDIO.glob(f"human/{kind}_*"))):
            dry = scenes.at_level(scenes.load(path)[: 10 * RATE])
            yield f"{kind.capitalize()}, in a room", in_room(dry, rooms[2 * k % len(rooms)])
            yield f"{kind.capitalize()}, as recorded", (dry[None], dry)


def quality() -> None:
    """SI-SDR, held at 80 dB, and the result's level over the answer's."""
    si_sdr, rows = yardstick("measures").si_sdr, {}
    for name, (heard, early) in cases():
        ours = unbabble.dereverb(heard, RATE)[0]
        scores = [si_sdr(early, each) for each in (heard[0], nara(heard)[0], ours)]
        rows.setdefault(name, []).append([*scores, 20 * np.log10(ours.std() / early.std())])
    header = ("Scene", "Input dB", "nara_wpe", "unbabble", "Its level, dB")
    print_table(header, ((name, *np.mean(row, axis=0)) for name, row in rows.items()))
    # The measured rooms end at 8 kHz, so the treble gets a made-up one.
    rate, rows = 48_000, []
    time, high = np.arange(rate // 2) / rate, butter(8, 8_000, "highpass", fs=rate, output="sos")
    for k, person in enumerate(sorted(AUDIO.glob("speech/fullband_*"))):
        response = np.random.default_rng(k).standard_normal(len(time)) * 10 ** (-3 * time / 0.5)
        response[0] = np.linalg.norm(response) / 2
        heard, early = in_room(yardstick("scenes").load(person / "test.flac", rate, 10), response, rate)
        rows.append(
            [si_sdr(sosfilt(high, early), sosfilt(high, x[0])) for x in (heard, unbabble.dereverb(heard, rate))]
        )
    print_table(("Above 8 kHz, input dB", "unbabble"), [np.mean(rows, axis=0)])


def schroeder(response: np.ndarray) -> float:
    """RT60 from the first 20 dB of the decay between 400 Hz and 4 kHz, once the direct sound is 25 ms past."""
    band = butter(2, (400, 4000), "bandpass", fs=RATE, output="sos")
    tail = sosfilt(band, response)[np.abs(response).argmax() + RATE // 40 :]
    curve = 10 * np.log10(np.cumsum(tail[::-1] ** 2)[::-1] / np.sum(tail**2) + 1e-20)
    used = np.flatnonzero((curve < -1) & (curve > -21))
    return -60 / np.polyfit(used / RATE, curve[used], 1)[0]


def decay() -> None:
    """The reported decay time from 20 s of speech, beside the one in the room's own response."""
    scenes, rows = yardstick("scenes"), []
    noise = scenes.load(AUDIO / "noise/street_1.flac", seconds=20)
    for k, path in enumerate(sorted(AUDIO.glob("echoes/*.flac"))):
        response, found = scenes.load(path), []
        heard = scenes.at_level(in_room(scenes.voices(AUDIO, 1, k, 20)[0], response)[0])
        for sound in (heard, heard + scenes.at_level(noise, 20)):
            result = dereverb_source(ArraySource(sound, RATE), strength=0)
            list(result.render())
            found.append(result.findings.decay_time)
        rows.append((path.stem, schroeder(response), *found))
    print_table(("Room", "Its response, s", "Reported", "With a street 20 dB down"), rows)


def speed() -> None:
    """Processor seconds for 20 s at 16 kHz, on one core."""
    os.environ["UNBABBLE_THREADS"], rows = "1", []
    responses = np.load(sorted(AUDIO.glob("rooms/*.npz"))[0])["rir"][0, [0, -1]]
    heard = in_room(yardstick("scenes").voices(AUDIO, 1, 0, 20)[0], responses)[0]
    for count in (1, 2):
        with threadpool_limits(1):
            ours = best_time(functools.partial(unbabble.dereverb, heard[:count], RATE))
            theirs = best_time(functools.partial(nara, heard[:count]), 2)
        rows.append((count, ours, theirs, theirs / ours))
    del os.environ["UNBABBLE_THREADS"]
    print_table(("Microphones", "unbabble s", "nara_wpe s", "Times faster"), rows)


def hour() -> None:
    """The command on 48 kHz stereo. `MINUTES` in the environment shortens it."""
    responses = np.load(sorted(AUDIO.glob("rooms/*.npz"))[0])["rir"][0, [0, -1]]
    heard = in_room(yardstick("scenes").voices(AUDIO, 1, 0, 60)[0], responses)[0]
    minute, rows = soxr.resample(heard.T, RATE, 48_000), []
    minute += 1e-4 * np.random.default_rng(0).standard_normal(minute.shape, np.float32)
    with tempfile.TemporaryDirectory() as folder:
        for minutes in (2, int(os.environ.get("MINUTES", 60))):
            with soundfile.SoundFile(path := Path(folder, f"{minutes}.wav"), "w", 48_000, 2, "PCM_24") as file:
                for _ in range(minutes):
                    file.write(minute)
            rows.append((minutes, *run("dereverb", path)))
    print_table(("Minutes", "Wall s", "Processor s", "Peak MB"), rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, decay, speed, hour)}
    for name in sys.argv[1:] or parts:
        parts[name]()
