"""Examples that need no input: two synthetic voices, mixed afresh, with the truth kept for measuring."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats, check_method
from unbabble.dsp.resample import resample
from unbabble.evaluation import score
from unbabble.jobs.outputs import outputs
from unbabble.jobs.report import Finding, Options, Output, PathLike, Progress, Report
from unbabble.media import Writer, read

CLIPS = Path(__file__).with_name("demo_clips")
RATE = 24_000
LEVEL = 0.05
NOISE_BELOW = 3.0  # dB
SAMPLE = "voice-sample.wav"
ECHO_SECONDS, HALL_SECONDS = 0.2, 0.9  # to fall by 60 dB


@dataclass(frozen=True, eq=False)
class Example:
    """Files to give to a job, and what a perfect result would be."""

    inputs: list[Path]
    voice: Path | None  # a recording of the voice to keep, for `extract`
    truth: Floats  # (results, samples)
    heard: Floats  # the same, before the job


def fresh_folder() -> Path:
    """unbabble-demo, or unbabble-demo-2 and so on where that is taken."""
    folders = (Path("unbabble-demo" + (f"-{k}" if k > 1 else "")) for k in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())


def make_example(job: str, folder: PathLike, *, force: bool = False) -> Example:
    """Write the inputs of an example into `folder`. The same job always gets the same sound."""
    made = scene(job)
    with outputs([], Options(force=force)) as files:
        for name, sound in made.sounds.items():
            with Writer(path := Path(folder, name), files.file(path, "example"), RATE, len(sound)) as writer:
                writer.write(sound)
                writer.finish()
    inputs = [Path(folder, name) for name in made.sounds if name != SAMPLE]
    return Example(inputs, Path(folder, SAMPLE) if SAMPLE in made.sounds else None, made.truth, made.heard)


def run_demo(job: str, folder: PathLike, *, force: bool = False, progress: Progress | None = None) -> Report:
    """Make an example, run its job, and measure SI-SDR before and after."""
    from unbabble import jobs

    example = make_example(job, folder, force=force)
    runs: dict[str, Callable[..., Report]] = {
        "extract": partial(
            jobs.extract_file, example.inputs[0], Path(folder, "clean.wav"), voices=[Path(folder, SAMPLE)]
        ),
        "separate": partial(jobs.separate_files, example.inputs, speakers=2),
        "debleed": partial(jobs.debleed_files, example.inputs),
        "dereverb": partial(jobs.dereverb_file, example.inputs[0]),
        "mix": partial(jobs.mix_files, example.inputs, Path(folder, "episode.wav")),
    }
    report = runs[job](options=Options(force=force), progress=progress)
    results = np.concatenate([read(path)[0] for path in report.paths()])
    before, after = (float(score(example.truth, sound, taps=1).si_sdr.mean()) for sound in (example.heard, results))
    made = [Output(path, "example") for path in (*example.inputs, example.voice) if path]
    gain = f"SI-SDR went from {before:.1f} to {after:.1f} dB: a gain of {after - before:.1f} dB."
    return replace(
        report,
        outputs=made + report.outputs,
        findings=[*report.findings, Finding("gain", gain, {"before": before, "after": after})],
        found={**report.found, "before": before, "after": after, "gain": after - before},
    )


class Scene(NamedTuple):
    sounds: dict[str, Floats]  # by file name
    truth: Floats
    heard: Floats


def scene(job: str) -> Scene:
    """The sound of a job's example."""
    check_method(job, SCENES)
    return SCENES[job](_clip("first"), _clip("second"), np.random.default_rng(0))


def _noisy(first: Floats, second: Floats, rng: np.random.Generator) -> Scene:
    heard = first[None] + _street(len(first), rng) * np.float32(LEVEL * 10 ** (-NOISE_BELOW / 20))
    return Scene({"noisy.wav": heard, SAMPLE: _clip("first_enrol")[None]}, first[None], heard)


def _table(first: Floats, second: Floats, rng: np.random.Generator) -> Scene:
    length = min(len(first), len(second))
    images = _in_room(np.stack([first[:length], second[:length]]), [[1, 0.8], [0.8, 1]], [[0, 9], [9, 0]], rng)
    return Scene({"table.wav": images.sum(axis=1)}, images[0], images[0].sum(axis=0)[None].repeat(2, axis=0))


def _podcast(first: Floats, second: Floats, rng: np.random.Generator) -> Scene:
    turns = np.zeros((2, len(first) + len(second) - 4 * RATE), np.float32)
    turns[0, : len(first)], turns[1, -len(second) :] = first, second
    images = _in_room(turns, [[1, 0.3], [0.3, 1]], [[0, 90], [90, 0]], rng)
    heard = images.sum(axis=1)
    return Scene({"host.wav": heard[:1], "guest.wav": heard[1:]}, images[[0, 1], [0, 1]], heard)


def _raw_episode(first: Floats, second: Floats, rng: np.random.Generator) -> Scene:
    """The podcast with traffic outside, and the guest's gain set too low."""
    _, own, heard = _podcast(first, second, rng)
    heard = heard + np.stack([_street(heard.shape[1], rng) for _ in heard]) * np.float32(LEVEL / 8)
    heard[1] /= 5
    return Scene(
        {"raw-host.wav": heard[:1], "raw-guest.wav": heard[1:]}, own.sum(axis=0)[None], heard.sum(axis=0)[None]
    )


def _hall(first: Floats, second: Floats, rng: np.random.Generator) -> Scene:
    """The right answer keeps the first 50 ms, which the ear takes as part of the voice."""
    path = _decay((round(HALL_SECONDS * RATE),), rng)
    path[0] = np.linalg.norm(path)
    heard, truth = (_filtered(first, each / np.linalg.norm(path))[None] for each in (path, path[: RATE // 20]))
    return Scene({"hall.wav": heard}, truth, heard)


SCENES = {"extract": _noisy, "separate": _table, "debleed": _podcast, "dereverb": _hall, "mix": _raw_episode}


def _clip(name: str) -> Floats:
    audio, rate = read(CLIPS / f"{name}.opus")
    clip = resample(audio[0], rate, RATE)
    return clip * np.float32(LEVEL / clip.std())


def _street(samples: int, rng: np.random.Generator) -> Floats:
    """Rumble, tyres that pass, and an engine, at a power of 1."""
    time, hertz = np.arange(samples) / RATE, np.fft.rfftfreq(samples, 1 / RATE)
    rumble, tyres = (
        np.fft.irfft(np.fft.rfft(rng.standard_normal(samples)) * shape, samples)
        for shape in (hertz / (hertz + 60) ** 1.8, 1 / (1 + ((hertz - 1000) / 900) ** 2))
    )
    turns = np.cumsum(48 + 6 * np.sin(2 * np.pi * time / 7)) / RATE
    engine = sum(np.sin(2 * np.pi * k * turns) / k for k in range(2, 9))
    passing = 0.3 + np.sin(np.pi * time / 5) ** 4
    noise = rumble / rumble.std() + passing * tyres / tyres.std() + 0.8 * engine
    return np.asarray(noise / noise.std(), np.float32)


def _in_room(voices: Floats, gains: list[list[float]], delays: list[list[int]], rng: np.random.Generator) -> Floats:
    """(microphones, voices, samples): a direct path with this gain and delay in samples, and a decaying echo."""
    paths = _decay((2, 2, round(ECHO_SECONDS * RATE)), rng)
    paths *= 0.3 * np.min(gains) / np.linalg.norm(paths, axis=-1, keepdims=True)
    np.put_along_axis(paths, np.array(delays)[..., None], np.array(gains)[..., None], axis=-1)
    return _filtered(voices, paths)


def _decay(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.float64]:
    """Echoes that begin after 5 ms, and fall by 60 dB along the last axis."""
    paths: NDArray[np.float64] = rng.standard_normal(shape) * 10 ** (-3 * np.arange(shape[-1]) / shape[-1])
    paths[..., : RATE // 200] = 0
    return paths


def _filtered(voices: Floats, paths: NDArray[np.float64]) -> Floats:
    samples = voices.shape[-1]
    size = 1 << (samples + paths.shape[-1]).bit_length()
    return np.fft.irfft(np.fft.rfft(paths, size) * np.fft.rfft(voices, size))[..., :samples].astype(np.float32)
