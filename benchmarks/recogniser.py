"""Word error of openai/whisper-base before and after each job, at default settings.

    python benchmarks/recogniser.py [number of speakers] [echo]

It needs torch, transformers and jiwer, and downloads the model. Each scene is one speaker's whole test recording, so
that the corpus's own transcript is the answer. With `echo`, only the rows for `dereverb` are measured.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from common import AUDIO, print_table, yardstick
from scipy.signal import fftconvolve

import unbabble

scenes = yardstick("scenes")
RATE, MODEL = scenes.RATE, "openai/whisper-base"
MOST_TOKENS = 110  # for about 23 s of speech; stops the recogniser's loops on noise


def cases(k: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The k-th speaker in each kind of trouble: its name, the sound before, and the sound after."""
    people, noises, rooms = (
        scenes.speakers(AUDIO),
        sorted(AUDIO.glob("noise/*_[12].flac")),
        sorted(AUDIO.glob("rooms/*.npz")),
    )
    speech = scenes.at_level(scenes.load(people[k] / "test.flac"))
    voice = unbabble.enroll(scenes.load(people[k] / "enrol.flac"), RATE)
    rival, noise = (
        scenes.at_level(np.resize(scenes.load(path), len(speech)))
        for path in (people[(k + 1 + k // 2 % 2) % len(people)] / "test.flac", noises[5 * k % len(noises)])
    )
    yield "clean", speech, unbabble.extract(speech, RATE, voice)
    for snr in (0, 10):
        mix = speech + scenes.at_level(noise, snr)
        yield f"noise at {snr} dB", mix, unbabble.extract(mix, RATE, voice)
    yield "another talker at 0 dB", speech + rival, unbabble.extract(speech + rival, RATE, voice)

    rir, dry = np.load(rooms[k % len(rooms)])["rir"], np.stack([speech, rival])
    yield "`separate`, two at once in a room", *separated(dry, rir)

    # The two take turns, so whatever is left of the other's words is heard in the owner's pause.
    cut = quietest(speech)
    turns = np.zeros((2, len(speech) + 6 * RATE), np.float32)
    turns[0, :cut], turns[0, cut + 6 * RATE :] = speech[:cut], speech[cut:]
    turns[1, cut - RATE : cut + 7 * RATE] = rival[: 8 * RATE]
    yield "clean, with the other's turn left silent", turns[0], unbabble.extract(turns[0], RATE, voice)
    yield "`extract`, taking turns", turns.sum(axis=0), unbabble.extract(turns.sum(axis=0), RATE, voice)
    yield "`separate`, taking turns in a room", *separated(turns, rir)
    tracks = scenes.close_mics(turns, rir).sum(axis=0)
    tracks += scenes.at_level(np.random.default_rng(k).standard_normal(tracks.shape), 50)
    yield "`debleed`, taking turns", tracks[0], unbabble.debleed(tracks, RATE)[0]


def echo_cases(k: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """As `cases`, in the rooms on which `dereverb` is scored."""
    speech = scenes.at_level(scenes.load(scenes.speakers(AUDIO)[k] / "test.flac"))
    rooms, noises = sorted(AUDIO.glob("echoes/*.flac")), sorted(AUDIO.glob("noise/[mst]*_[0-9].flac"))
    yield "`dereverb`, dry already", speech, unbabble.dereverb(speech, RATE)
    heard = scenes.at_level(fftconvolve(speech, scenes.load(rooms[k % len(rooms)]))[: len(speech)])
    yield "`dereverb`, in a room", heard, unbabble.dereverb(heard, RATE)
    heard = heard + scenes.at_level(np.resize(scenes.load(noises[k % len(noises)]), len(speech)), 10)
    yield "`extract --dereverb`, with noise at 10 dB", heard, unbabble.dereverb(unbabble.extract(heard, RATE), RATE)


def separated(dry: np.ndarray, rir: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two voices in a room: what a microphone hears, and the first voice's track."""
    images = fftconvolve(dry[:, None], rir[:2, [0, -1]], axes=-1)[..., : dry.shape[1]]
    images *= (dry.std(axis=-1) / images[:, 0].std(axis=-1))[:, None, None]
    heard = images.sum(axis=0).astype(np.float32)
    tracks = unbabble.separate(heard, RATE)
    return heard[0], tracks[np.argmax(tracks @ images[0, 0])]


def quietest(audio: np.ndarray) -> int:
    """The middle of the quietest tenth of a second near the centre."""
    step, first = RATE // 10, len(audio) // 2 - 3 * RATE
    return first + step * int(audio[first : first + 6 * RATE].reshape(-1, step).std(axis=1).argmin()) + step // 2


def main(speakers: int, only_echo: bool) -> None:
    import jiwer
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    processor = WhisperProcessor.from_pretrained(MODEL)
    model = WhisperForConditionalGeneration.from_pretrained(MODEL)
    texts: dict[str, list[list[str]]] = defaultdict(list)
    for k, person in enumerate(scenes.speakers(AUDIO)[:speakers]):
        truth = processor.tokenizer.normalize((person / "test.txt").read_text())
        names, *sides = zip(*(() if only_echo else cases(k)), *echo_cases(k), strict=True)
        cut = quietest(sides[0][0])  # the recogniser takes 30 s at a time
        halves = [half for pair in zip(*sides, strict=True) for audio in pair for half in np.split(audio, [cut])]
        features = processor(halves, sampling_rate=RATE, return_tensors="pt").input_features
        tokens = model.generate(features, language="en", max_new_tokens=MOST_TOKENS)
        heard = np.reshape(processor.batch_decode(tokens, skip_special_tokens=True), (len(names), 2, 2))
        for name, pair in zip(names, heard, strict=True):
            texts[name].append([truth, *(processor.tokenizer.normalize(" ".join(parts)) for parts in pair)])

    def row(name: str) -> list[object]:
        truths, *sides = map(list, zip(*texts[name], strict=True))
        return [name, *(100 * jiwer.wer(truths, side) for side in sides)]

    print_table(["Speech", "Word error before, %", "After, %"], map(row, texts))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10, sys.argv[2:] == ["echo"])
