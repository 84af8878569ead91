"""What `extract` does ahead of any method: hum, rumble and separate microphones. Name some of: hum channels cost."""

import os
import sys
from collections.abc import Iterator

import numpy as np
from common import AUDIO, best_time, print_table, yardstick

import unbabble
from unbabble.dsp.source import ArraySource
from unbabble.dsp.stream import stream_block
from unbabble.extraction import Findings, guided
from unbabble.extraction.recording import extract_groups

scenes, si_sdr = yardstick("scenes"), yardstick("measures").si_sdr
RATE = scenes.RATE
# Fundamental, harmonics, and the drift to each side, in Hz.
HUMS = {
    "50 Hz, 10 harmonics": (50, 10, 0.02),
    "60 Hz, 20 harmonics": (60, 20, 0.05),
    "50 Hz from a generator": (50, 15, 0.2),
    "A motor at 137 Hz": (137, 6, 0.05),
    "Whine at 3,150 Hz": (3150, 1, 1.0),
}


def hum(fundamental: float, harmonics: int, drift: float, samples: int, rate: int = RATE) -> np.ndarray:
    """20 dB under speech, drifting to and fro every 10 s."""
    phase = 2 * np.pi * np.cumsum(fundamental + drift * np.sin(0.2 * np.pi * np.arange(samples) / rate)) / rate
    return scenes.at_level(sum(np.sin(k * phase + k**2) / k for k in range(1, harmonics + 1)), 20)


def noise(kind: str, below: float, seconds: int, rate: int = RATE) -> np.ndarray:
    return scenes.at_level(scenes.load(AUDIO / f"noise/{kind}_1.flac", rate, seconds), below)


def network_alone(audio: np.ndarray, rate: int = RATE) -> np.ndarray:
    return np.hstack([*guided.extract_blocks(ArraySource(np.atleast_2d(audio), rate), [], Findings())])


def live(audio: np.ndarray) -> np.ndarray:
    stream = unbabble.ExtractStream(RATE, channels=len(np.atleast_2d(audio)))
    return np.hstack([stream.process(audio), stream.flush()])[..., stream.latency :]


def hum_rows() -> Iterator[list[object]]:
    people = scenes.voices(AUDIO, 10, 0, 12)
    systems = [
        (lambda audio: network_alone(audio)[0], people),
        (lambda audio: unbabble.extract(audio, RATE), people),
        (lambda audio: live(audio)[7 * RATE :], people[:4]),
    ]
    references = [[system(person) for person in some] for system, some in systems]
    for name, kind in HUMS.items():
        added = hum(*kind, people.shape[1])
        before, after, streamed = (
            [si_sdr(reference, system(person + added)) for reference, person in zip(results, some, strict=True)]
            for (system, some), results in zip(systems, references, strict=True)
        )
        yield [name, np.mean(before), np.mean(after), min(after), np.mean(streamed)]


def channel_rows() -> Iterator[list[object]]:
    first, second = scenes.conversation(scenes.voices(AUDIO, 2, 0, 20), 20, np.random.default_rng(0))
    near = first + scenes.at_level(np.random.default_rng(0).standard_normal(len(first)), 45)
    others = {
        "A machine, 15 dB over the speech": noise("machine", -15, 20),
        "Another person in a street": second + noise("street", 5, 20),
        "The same person in wind": np.roll(first, 40) + noise("wind", 0, 20),
    }
    for name, other in others.items():
        pair = np.stack([near, other])
        results = network_alone(pair)[0], unbabble.extract(pair, RATE)[0], unbabble.extract(near, RATE), live(pair)[0]
        yield [name, *(si_sdr(first, result) for result in results)]


def cost_rows(rate: int = 48_000) -> Iterator[list[object]]:
    os.environ["UNBABBLE_THREADS"] = "1"
    speech = scenes.at_level(scenes.load(scenes.speakers(AUDIO)[4] / "test.flac", rate, 60))
    street = noise("street", 10, 60, rate)
    sounds = {
        "Street noise": speech + street,
        "Music": speech + noise("music", 10, 60, rate),
        "Hum, 20 harmonics": speech + hum(60, 20, 0.05, len(speech), rate),
        "Rumble": speech + np.sin(np.arange(len(speech), dtype=np.float32) * 100 / rate),
        "A stereo image": np.stack([speech + street, speech / 2 + street[::-1]]),
    }
    for name, audio in sounds.items():
        source = ArraySource(np.atleast_2d(audio), rate)
        network = best_time(lambda audio=audio: network_alone(audio, rate))
        added = best_time(lambda s=source: [0 for _ in extract_groups(s, lambda group, _: group.blocks(), Findings())])
        yield [name, f"{added / network:.0%}", f"{added_live(source.audio[:, : 24 * rate], rate):.0%}"]


def added_live(audio: np.ndarray, rate: int) -> float:
    """In blocks of 10 ms, from the seventh second on."""
    bare, whole = guided.live(rate, [], len(audio)), unbabble.ExtractStream(rate, channels=len(audio))
    times = [
        [
            best_time(lambda block=block: bare.process(stream_block(block, len(audio))), 1),
            best_time(lambda block=block: whole.process(block), 1),
        ]
        for block in np.split(audio, audio.shape[1] * 100 // rate, axis=1)
    ]
    before, after = np.sum(times[700:], axis=0)
    return after / before - 1


TABLES = {
    "hum": (["Hum", "Network alone", "extract", "Worst person", "Live"], hum_rows),
    "channels": (["On the other channel", "One filter", "extract", "Alone", "Live"], channel_rows),
    "cost": (["Speech with", "File", "Live"], cost_rows),
}

if __name__ == "__main__":
    for table in sys.argv[1:] or TABLES:
        header, rows = TABLES[table]
        print_table(header, rows())
