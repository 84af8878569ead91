"""Examples that need no input: two synthetic voices, mixed afresh, with the truth kept for measuring."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from unbabble.dsp.arrays import Floats, check_method
from unbabble.dsp.resample import resample
from unbabble.evaluation import score
from unbabble.jobs.outputs import outputs
from unbabble.jobs.report import Finding, Options, Output, PathLike, Progress, Report
from unbabble.media import Writer, read

Job = Literal["extract", "separate", "debleed"]

JOBS: tuple[Job, ...] = ("extract", "separate", "debleed")
CLIPS = Path(__file__).with_name("demo_clips")
RATE = 24_000
LEVEL = 0.05
NOISE_BELOW = 3.0  # dB
ECHO_SECONDS = 0.2  # to fall by 60 dB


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


def make_example(job: Job, folder: PathLike, *, force: bool = False) -> Example:
    """Write the inputs of an example into `folder`. The same job always gets the same sound."""
    check_method(job, JOBS)
    rng = np.random.default_rng(0)
    first, second = _clip("first"), _clip("second")
    voice = None
    if job == "extract":
        truth = first[None]
        heard = truth + _street(len(first), rng) * np.float32(LEVEL * 10 ** (-NOISE_BELOW / 20))
        voice = Path(folder, "voice-sample.wav")
        sounds = {Path(folder, "noisy.wav"): heard, voice: _clip("first_enrol")[None]}
    elif job == "separate":
        length = min(len(first), len(second))
        images = _in_room(np.stack([first[:length], second[:length]]), [[1, 0.8], [0.8, 1]], [[0, 9], [9, 0]], rng)
        truth, heard = images[0], images[0].sum(axis=0)[None].repeat(2, axis=0)
        sounds = {Path(folder, "table.wav"): images.sum(axis=1)}
    else:
        turns = np.zeros((2, len(first) + len(second) - 4 * RATE), np.float32)
        turns[0, : len(first)], turns[1, -len(second) :] = first, second
        images = _in_room(turns, [[1, 0.3], [0.3, 1]], [[0, 90], [90, 0]], rng)
        truth, heard = images[[0, 1], [0, 1]], images.sum(axis=1)
        sounds = {Path(folder, "host.wav"): heard[:1], Path(folder, "guest.wav"): heard[1:]}
    with outputs([], Options(force=force)) as files:
        for path, sound in sounds.items():
            with Writer(path, files.file(path, "example"), RATE, len(sound)) as writer:
                writer.write(sound)
                writer.finish()
    return Example([path for path in sounds if path != voice], voice, truth, heard)


def run_demo(job: Job, folder: PathLike, *, force: bool = False, progress: Progress | None = None) -> Report:
    """Make an example, run its job, and measure SI-SDR before and after."""
    from unbabble import jobs

    example, options = make_example(job, folder, force=force), Options(force=force)
    if example.voice:
        output = Path(folder, "clean.wav")
        report = jobs.extract_file(
            example.inputs[0], output, voices=[example.voice], options=options, progress=progress
        )
    elif job == "separate":
        report = jobs.separate_files(example.inputs, speakers=2, options=options, progress=progress)
    else:
        report = jobs.debleed_files(example.inputs, options=options, progress=progress)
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
    taps, samples = round(ECHO_SECONDS * RATE), voices.shape[1]
    paths = rng.standard_normal((2, 2, taps)) * 10 ** (-3 * np.arange(taps) / taps)
    paths[..., :120] = 0
    paths *= 0.3 * np.min(gains) / np.linalg.norm(paths, axis=-1, keepdims=True)
    np.put_along_axis(paths, np.array(delays)[..., None], np.array(gains)[..., None], axis=-1)
    size = 1 << (samples + taps).bit_length()
    return np.fft.irfft(np.fft.rfft(paths, size) * np.fft.rfft(voices, size))[..., :samples].astype(np.float32)
