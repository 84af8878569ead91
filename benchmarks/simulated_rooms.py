"""Simulated rooms with known answers, which share no room with the yardstick."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyroomacoustics
from common import AUDIO, yardstick
from scipy.signal import fftconvolve, lfilter

scenes = yardstick("scenes")


@dataclass(frozen=True)
class Setup:
    """What a family of scenes has in common. Everything else is drawn from the seed."""

    voices: int
    mics: int
    rt60: float = 0.3
    width: float = 0.2  # of the array, in metres
    seconds: float = 10
    rate: int = 16_000
    spread: float = 0  # dB between the loudest and the quietest voice
    noise: float = 45  # dB below a voice
    corners: int = 4  # that the noise comes from
    turns: bool = False
    sway: float = 0  # metres that each talker leans to and fro
    echo: float = 0  # dB added to the reflections, as if everyone sat farther off
    hall: float = 0  # the RT60 of a diffuse tail, added at about the direct sound's power
    shift: float = 0  # metres each way, at most, that each talker sits from their place in each later third


SETUPS = {
    "2 voices, 2 mics, dry": Setup(2, 2, rt60=0.15),
    "2 voices, 2 mics, echoing": Setup(2, 2, rt60=0.6, seconds=20),
    "2 voices, 2 mics 5 cm apart": Setup(2, 2, width=0.05),
    "2 voices 10 dB apart, 2 mics": Setup(2, 2, spread=10),
    "2 voices taking turns, 2 mics": Setup(2, 2, seconds=20, turns=True),
    "2 voices, 2 mics, noise at 10 dB": Setup(2, 2, noise=10),
    "2 voices, 2 mics, 48 kHz": Setup(2, 2, rate=48_000),
    "2 voices who sway 5 cm, 2 mics": Setup(2, 2, seconds=20, sway=0.05),
    "2 voices, 4 mics": Setup(2, 4),
    "3 voices, 3 mics": Setup(3, 3, width=0.5),
    "3 voices taking turns, 4 mics, noise at 20 dB": Setup(3, 4, rt60=0.4, seconds=20, turns=True, noise=20),
    "4 voices, 8 mics": Setup(4, 8),
    "3 voices, 2 mics 1 m apart, 130 ms": Setup(3, 2, rt60=0.13, width=1),
    "4 voices, 2 mics 1 m apart, 130 ms": Setup(4, 2, rt60=0.13, width=1),
    "1 voice, 2 mics": Setup(1, 2, rt60=0.4, noise=25),
}


def responses(setup: Setup, seed: int, places: np.ndarray) -> np.ndarray:
    """Impulse responses (places, mics, taps) for talkers at (angle, distance) from an array in mid-room."""
    rng = np.random.default_rng([seed, 1])
    size = np.array([4.45, 3.55, 2.5]) * (1 + rng.uniform(0, setup.rt60, 3))
    absorption, order = pyroomacoustics.inverse_sabine(setup.rt60, size)
    room = pyroomacoustics.ShoeBox(
        size, setup.rate, materials=pyroomacoustics.Material(absorption), max_order=min(order, 45)
    )
    centre = np.array([*size[:2] / 2 + rng.uniform(-0.2, 0.2, 2), 1.2])
    ring = 2 * np.pi * np.arange(setup.mics) / setup.mics
    room.add_microphone_array(centre[:, None] + setup.width / 2 * np.stack([np.cos(ring), np.sin(ring), 0 * ring]))
    for angle, distance in places:
        room.add_source(centre + np.array([distance * np.cos(angle), distance * np.sin(angle), rng.uniform(0, 0.3)]))
    room.compute_rir()
    taps = int(max(setup.rt60, setup.hall) * setup.rate) + 400
    paths = np.array([[np.pad(h, (0, taps))[:taps] for h in heard] for heard in room.rir], np.float32).swapaxes(0, 1)
    since_direct = (np.arange(taps) - np.abs(paths).argmax(axis=-1, keepdims=True)) / setup.rate
    if setup.hall:
        tail = rng.standard_normal(paths.shape) * 10 ** (-3 * since_direct / setup.hall) * (since_direct > 0.01)
        tail = lfilter([1], [1, -0.5], tail)
        paths += tail * (rng.uniform(0.4, 1.4) * np.abs(paths).max(axis=-1).mean() / np.linalg.norm(tail[0, 0]))
    return paths * np.float32(10 ** (setup.echo / 20 * np.clip(since_direct / 0.004, 0, 1)))


def simulate(group: str, setup: Setup, seed: int, people: Sequence[Path] = (), noises: Sequence[Path] = ()):
    """One scene. `people` and `noises` are sound files, by default from those kept for measuring."""
    rng = np.random.default_rng(seed)
    people = people or [person / "enrol.flac" for person in scenes.speakers(AUDIO)]
    chosen = rng.choice(len(people), setup.voices, replace=False)
    dry = np.stack([scenes.load(people[k], setup.rate, setup.seconds, start=rng.uniform(0, 5)) for k in chosen])
    if setup.turns:
        dry = scenes.conversation(dry, setup.seconds, rng)
    # Two microphones cannot tell front from back, so their talkers sit on one side.
    arc = (np.radians(25), np.radians(155)) if setup.mics == 2 else (0, 2 * np.pi)
    angles = arc[0] + np.diff(arc) * (np.arange(setup.voices) + rng.uniform(0.2, 0.8, setup.voices)) / setup.voices
    places = np.stack([rng.permutation(angles), rng.uniform(0.8, 1.4, setup.voices)], axis=1)
    images = fftconvolve(dry[:, None], responses(setup, seed, places), axes=-1)[..., : dry.shape[1]]
    if setup.sway:
        lean = 0.5 + 0.5 * np.sin(np.outer(rng.uniform(0.3, 1, setup.voices), np.arange(dry.shape[1]) / setup.rate))
        leaning = fftconvolve(dry[:, None], responses(setup, seed, places + 0.7 * setup.sway), axes=-1)
        images += lean[:, None] * (leaning[..., : dry.shape[1]] - images)
    for third in np.array_split(np.arange(dry.shape[1]), 3)[1:] if setup.shift else ():
        moved = responses(setup, seed, places + rng.uniform(-setup.shift, setup.shift, places.shape))
        images[..., third] = fftconvolve(dry[:, None], moved, axes=-1)[..., third]
    levels = scenes.SPEECH_RMS * 10 ** (-np.linspace(0, setup.spread, setup.voices) / 20)
    images *= (levels / images[:, 0].std(axis=-1))[:, None, None]
    noise = rng.standard_normal(images.shape[1:])
    if setup.noise <= 30:  # a machine or a street, heard from the corners
        path = rng.choice(noises or sorted([*AUDIO.glob("noise/machine_*"), *AUDIO.glob("noise/street_*")]))
        corners = np.stack([np.pi * (np.arange(4) + 0.5) / 2, np.full(4, 2.0)], axis=1)[: setup.corners]
        parts = np.stack([scenes.load(path, setup.rate, setup.seconds, start=1.5 * k) for k in range(setup.corners)])
        noise = fftconvolve(parts[:, None], responses(setup, seed, corners), axes=-1)[..., : dry.shape[1]].sum(axis=0)
    mix = images.sum(axis=0) + scenes.at_level(noise, setup.noise)
    return scenes.Scene(group, setup.rate, mix.astype(np.float32), images[:, 0])


def simulated(draws: int = 4, first_seed: int = 0) -> Iterator:
    """`draws` scenes of every set-up."""
    for seed, ((group, setup), _) in enumerate(itertools.product(SETUPS.items(), range(draws)), first_seed):
        yield simulate(group, setup, seed)


def hard_scenes(seeds: range, people: Sequence[Path] = (), noises: Sequence[Path] = ()) -> Iterator:
    """Few microphones, echo, noise, unequal voices, and talkers who sway or change their posture."""
    for seed in seeds:
        rng, voices = np.random.default_rng(seed), [1, 2, 2, 3, 3, 4, 1, 2, 1, 5][seed % 10]
        mics, seconds = int(rng.choice([2, 2, 2, 3, 4])), int(rng.choice([6, 10, 20, 30]))
        turns = voices > 1 and seconds >= 20 and rng.random() < 0.7
        setup = Setup(
            voices,
            4 if voices == 5 else mics,
            spread=rng.choice([0, 0, 4, 8]),
            noise=rng.choice([70, 45, 45, 25, 15, 8]),
            rt60=rng.uniform(0.13, 0.45),
            width=rng.choice([0.05, 0.1, 0.2, 0.5, 1]),
            sway=rng.choice([0, 0, 0.02, 0.06]),
            shift=rng.choice([0, 0.1, 0.2]) if turns or voices == 1 else 0,
            seconds=30 if turns and voices > 3 else seconds,
            turns=turns,
            echo=rng.choice([0, 0, 4, 8]),
            hall=rng.uniform(0.5, 1.3) * (rng.random() < 0.35),
            corners=rng.choice([1, 4]),
        )
        yield simulate(f"{voices} voice(s)", setup, seed, people, noises)


def hall_scenes(seeds: range, people: Sequence[Path] = ()) -> Iterator:
    """One or two people who keep still in a quiet hall, where the echo stands out as if it were another."""
    for seed in seeds:
        rng, voices = np.random.default_rng(seed), [1, 1, 2][seed % 3]
        setup = Setup(
            voices,
            int(rng.choice([2, 2, 3, 4])),
            spread=rng.choice([0, 4, 8]),
            noise=rng.choice([70, 50, 35]),
            rt60=rng.uniform(0.13, 0.3),
            width=rng.choice([0.03, 0.1, 0.2, 0.5]),
            seconds=int(rng.choice([6, 10, 20])),
            hall=rng.uniform(0.4, 1.3),
        )
        yield simulate(f"{voices} voice(s)", setup, seed, people)


def meeting(setup: Setup, minutes: int, seed: int, shift: float = 0.07, pause: bool = True):
    """A long conversation. Every minute each talker shifts by up to `shift` metres each way.

    With `pause`, the last one is silent for the middle half.
    """
    rng, rate = np.random.default_rng(seed), setup.rate
    people = rng.choice(scenes.speakers(AUDIO), setup.voices, replace=False)
    speech = [scenes.at_level(scenes.load(person / "enrol.flac", rate)) for person in people]
    seats = np.stack([np.linspace(0.7, 2.4, setup.voices), np.full(setup.voices, 1.1)], axis=1)
    images = np.zeros((setup.voices, setup.mics, minutes * 60 * rate + rate), np.float32)
    for minute in range(minutes):
        rooms = responses(setup, seed, seats + rng.uniform(-shift, shift, seats.shape))
        talking = setup.voices - (pause and minutes / 4 <= minute + 0.5 < 3 * minutes / 4)
        now, end = minute * 60 * rate, (minute + 1) * 60 * rate
        for who in itertools.cycle(range(talking)):
            length = min(int(rng.uniform(2, 8) * rate), end - now)
            start = rng.integers(len(speech[who]) - length)
            heard = fftconvolve(speech[who][None, start : start + length], rooms[who], axes=-1)
            images[who, :, now : now + heard.shape[1]] += heard
            now += length + int(rng.uniform(-1.5, 0.5) * rate)
            if now > end - 2 * rate:
                break
    images = images[..., :-rate] * np.float32(scenes.SPEECH_RMS / images.sum(axis=0)[0].std())
    mix = images.sum(axis=0) + scenes.at_level(rng.standard_normal(images.shape[1:]), setup.noise)
    return scenes.Scene(f"{setup.voices} voices, {setup.mics} mics", rate, mix, images[:, 0])


def like_voices(seed: int):
    """Four women talk at once at two microphones 1 m apart, for 10 s. With an odd seed they are two, twice each.

    The image method leaves a room of 130 ms far drier than a real one, so a diffuse tail is added.
    """
    rng = np.random.default_rng(seed)
    people = rng.choice(sorted(AUDIO.glob("speech/libri_f*")), 4, replace=False)[[0, 1, 0, 1] if seed % 2 else ...]
    starts = rng.uniform(0, 2, 4) + 11 * np.arange(4)
    dry = np.stack([scenes.load(p / "enrol.flac", seconds=10, start=s) for p, s in zip(people, starts, strict=True)])
    places = np.stack([np.radians(np.array([40, 80, 105, 135]) + rng.uniform(-5, 5, 4)), [1.2, 1.1, 1, 0.8]], axis=1)
    paths = np.pad(responses(Setup(4, 2, rt60=0.13, width=1), seed, places), ((0, 0), (0, 0), (0, 2000)))
    late = (np.arange(paths.shape[-1]) - np.abs(paths).argmax(axis=-1, keepdims=True)) / 16_000
    tail = rng.standard_normal(paths.shape) * 10 ** (-3 * late.clip(0) / rng.uniform(0.25, 0.35)) * (late > 0.003)
    tail = lfilter([1], [1, -0.6], tail)
    paths += tail * (rng.uniform(1, 1.6) * np.linalg.norm(paths) / np.linalg.norm(tail))
    return _heard("4 like voices", fftconvolve(dry[:, None], paths, axes=-1)[..., : dry.shape[1]], rng)


def one_move(seed: int):
    """One of two talkers moves 20 cm in a second, somewhere in the middle of 30 s. With an odd seed they take turns."""
    rng, setup = np.random.default_rng(seed), Setup(2, 2)
    people = rng.choice(scenes.speakers(AUDIO), 2, replace=False)
    dry = np.stack([scenes.load(person / "enrol.flac", seconds=30) for person in people])
    dry = scenes.conversation(dry, 30, rng) if seed % 2 else dry
    before = np.array([[0.9, 1.1], [2.1, 1.1]]) + rng.uniform(-0.2, 0.2, (2, 2))
    after = before + np.array([[rng.choice([-0.2, 0.2]) / before[0, 1], 0], [0, 0]])
    gone = np.clip(np.arange(dry.shape[1]) / setup.rate - rng.uniform(10, 20), 0, 1)
    images = sum(
        fftconvolve((dry * share)[:, None], responses(setup, seed, places), axes=-1)[..., : dry.shape[1]]
        for share, places in ((1 - gone, before), (gone, after))
    )
    return _heard("One move of 20 cm", images, rng)


def _heard(group: str, images: np.ndarray, rng: np.random.Generator):
    images = (images * scenes.SPEECH_RMS / images[:, 0].std(axis=-1)[:, None, None]).astype(np.float32)
    mix = images.sum(axis=0) + scenes.at_level(rng.standard_normal(images.shape[1:]), 45)
    return scenes.Scene(group, 16_000, mix, images[:, 0])
