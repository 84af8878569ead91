"""Measure `separate` and `SeparateStream`.

    python benchmarks/separation.py [simulated hard dialogues counting speed streams meeting]

The yardstick's `instant` and `rooms` suites give the remaining figures. Times are for one core.
"""

import itertools
import os
import sys
import time
from collections import defaultdict

os.environ.update(UNBABBLE_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import pyroomacoustics
from common import AUDIO, best_time, print_table, yardstick
from scipy.optimize import linear_sum_assignment
from simulated_rooms import Setup, hard_scenes, like_voices, meeting, one_move, scenes, simulate, simulated
from sklearn.decomposition import FastICA

import unbabble
from unbabble.dsp.source import ArraySource
from unbabble.dsp.stft import Stft
from unbabble.separation import separate_source

measures = yardstick("measures")


def ours(scene, method="auto"):
    return unbabble.separate(scene.mix, scene.rate, len(scene.truth), method)


def peer(scene, name):
    """pyroomacoustics with the yardstick's settings: half-second windows and 50 iterations."""
    stft, voices = Stft.hann(scene.rate * 64 // 125, scene.rate * 16 // 125), len(scene.truth)
    np.random.seed(0)  # noqa: NPY002 - it draws from the global state
    spectra = getattr(pyroomacoustics.bss, name)(stft.forward(scene.mix).transpose(1, 2, 0), n_src=voices, n_iter=50)
    return stft.inverse(spectra.transpose(2, 0, 1).astype(np.complex64), scene.mix.shape[1])


def counted_right(scene):
    return len(separate_source(ArraySource(scene.mix, scene.rate)).tracks) == len(scene.truth)


def means(scored):
    """Rows of (group, *scores) averaged by group."""
    groups = defaultdict(list)
    for group, *scores in scored:
        groups[group].append(scores)
    return [(group, *np.mean(rows, axis=0)) for group, rows in groups.items()]


def simulated_rooms():
    def score(scene):
        square = len(scene.truth) <= len(scene.mix)
        quick = measures.sdr_gain(scene, ours(scene, "iva"))["sdr"] if square else np.nan
        return scene.group, measures.sdr_gain(scene, ours(scene))["sdr"], quick, 100.0 * counted_right(scene)

    print_table(["Simulated room", "auto, SDR", "iva, SDR", "Counted right, %"], means(map(score, simulated())))


def hard_cases():
    def score(scene):
        voices = ours(scene)
        return scene.group, measures.sdr_gain(scene, voices)["sdr"], measures.best_order(scene, voices)["si_sdr"]

    shifting = (simulate("Both move twice", Setup(2, 2, seconds=20, shift=0.2, turns=k % 2), k) for k in range(20, 22))
    cases = itertools.chain(map(like_voices, range(20, 28)), map(one_move, range(20, 22)), shifting)
    print_table(["Scene", "SDR", "SI-SDR"], means(map(score, cases)))


def dialogues():
    """Two people take turns in the yardstick's measured rooms."""

    def score(seconds, room):
        dry = np.resize(scenes.voices(AUDIO, 2, 2 * room + seconds, 40).T, (seconds * scenes.RATE, 2)).T
        dry = dry * (np.arange(dry.shape[1]) // int(min(seconds / 2, 3.3) * scenes.RATE) % 2 == [[0], [1]])
        mix, images = yardstick("faults").table(AUDIO, dry, room)
        voices = unbabble.separate(mix, scenes.RATE, 2)
        return min(max(measures.si_sdr(truth, voice) for voice in voices) for truth in images[:, 0])

    rows = ((seconds, *(score(seconds, room) for room in range(4))) for seconds in (3, 6, 12, 30, 70, 120))
    print_table(["Seconds", *(f"Room {k + 1}: worst voice's SI-SDR" for k in range(4))], rows)


def counting():
    hard = defaultdict(list)
    for scene in hard_scenes(range(9300, 9600)):
        hard[len(scene.truth)].append(
            len(separate_source(ArraySource(scene.mix, scene.rate)).tracks) - len(scene.truth)
        )
    rows = ([n, *(sum(np.sign(errors) == sign) for sign in (-1, 0, 1))] for n, errors in sorted(hard.items()))
    print_table(["Voices in a hard room", "Too few", "Right", "Too many"], rows)
    suites = {name: [counted_right(scene) for scene in scenes.SUITES[name](AUDIO)] for name in ("instant", "rooms")}
    print_table(["Suite", "Counted right"], ((name, f"{sum(hits)} of {len(hits)}") for name, hits in suites.items()))


def speed():
    def race(scene, method, name, other):
        ours(scene, method)
        began = time.process_time()
        theirs = other()
        spent = time.process_time() - began
        if name == "FastICA":
            spent, scores = best_time(other, 9), []
        else:
            scores = [measures.sdr_gain(scene, voices)["sdr_gain"] for voices in (ours(scene, method), theirs)]
        own = best_time(lambda: ours(scene, method), 9 if name == "FastICA" else 2)
        return scene.group, method, name, f"{own:.3f}", f"{spent:.3f}", spent / own, *(scores or "--")

    def races():
        for scene in list(scenes.instant(AUDIO))[:9:3]:
            ica = FastICA(len(scene.truth), random_state=0)
            yield race(scene, "auto", "FastICA", lambda ica=ica, scene=scene: ica.fit_transform(scene.mix.T))
        for scene in list(scenes.rooms(AUDIO))[4:8]:
            yield race(scene, "auto", "FastMNMF2", lambda scene=scene: peer(scene, "fastmnmf2"))
            if len(scene.truth) <= len(scene.mix):
                yield race(scene, "iva", "AuxIVA", lambda scene=scene: peer(scene, "auxiva"))

    print_table(["20 s scene", "Method", "Peer", "s", "Peer's s", "Times faster", "SDR gain", "Peer's"], races())


def streams():
    def score(scene):
        stream, times, outputs = unbabble.SeparateStream(scene.rate, len(scene.mix), len(scene.truth)), [], []
        for block in np.split(scene.mix, scene.mix.shape[1] * 100 // scene.rate, axis=1):
            began = time.process_time()
            outputs.append(stream.process(block))
            times.append(time.process_time() - began)
        voices, late = np.concatenate([*outputs, stream.flush()], axis=1)[:, stream.latency :], 10 * scene.rate
        rest = scenes.Scene("", scene.rate, scene.mix[:, late:], scene.truth[:, late:])
        gain, delay = measures.sdr_gain(rest, voices[:, late:])["sdr_gain"], 1000 * stream.latency / scene.rate
        return scene.group, gain, delay, 1000 * np.mean(times), 1000 * np.quantile(times, 0.999)

    square = [scene for scene in scenes.rooms(AUDIO) if len(scene.truth) <= len(scene.mix)]
    wide = meeting(Setup(2, 2, rate=48_000), 1, 0, pause=False)
    square.append(scenes.Scene("2 voices, 2 mics, simulated at 48 kHz", wide.rate, wide.mix, wide.truth))
    print_table(["Room", "SDR gain after 10 s", "Delay, ms", "ms per 10 ms block", "99.9 %"], means(map(score, square)))


def meetings():
    def score(setup, shift, seed):
        scene = meeting(setup, 6, seed, shift)
        voices = ours(scene)
        voices = voices[linear_sum_assignment(-scene.truth @ voices.T)[1]]
        errors = np.square(voices - scene.truth).reshape(len(voices), 18, -1).mean(axis=2).max(axis=0)
        below = 10 * np.log10(np.square(scene.truth).mean(axis=1).max() / errors)
        return scene.group, shift, np.median(below), below.min(), counted_right(scene)

    setups = [Setup(2, 2, noise=30), Setup(3, 2, noise=30), Setup(3, 4, noise=30)]
    rows = (score(setup, shift, seed) for shift in (0.07, 0.2) for seed, setup in enumerate(setups, 10))
    print_table(["6 minutes", "Shift, m", "Error below a voice: median 20 s", "Worst 20 s", "Counted right"], rows)


PARTS = {
    "simulated": simulated_rooms,
    "hard": hard_cases,
    "dialogues": dialogues,
    "counting": counting,
    "speed": speed,
    "streams": streams,
    "meeting": meetings,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
