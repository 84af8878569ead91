"""Quality, clocks, speed and memory of `debleed`: python benchmarks/debleed.py [quality clocks speed cores hour]"""

import functools
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import soundfile
import soxr
from bleed_scenes import RATE, on_own_clock, scenes, table, with_quiet_sounds
from command import run
from common import best_time, print_table, yardstick
from threadpoolctl import threadpool_limits

import unbabble
from unbabble.dsp.source import ArraySource
from unbabble.sync import find_clocks

SEEDS = (100, 200, 300)


def auxiva(mix: np.ndarray) -> np.ndarray:
    """pyroomacoustics at the yardstick's settings, on the fewest frames that its windows allow."""
    window = pra.hann(4096)
    spectra = pra.bss.auxiva(pra.transform.stft.analysis(mix.T, 4096, 2048, win=window), n_iter=30)
    inverse = pra.transform.stft.compute_synthesis_window(window, 2048)
    return pra.transform.stft.synthesis(spectra, 4096, 2048, win=inverse).T


def quality() -> None:
    """SI-SDR against each track's owner and room tone, held at 80 dB."""
    si_sdr, rows = yardstick("measures").si_sdr, {}
    for seed in SEEDS:
        for name, scene in scenes(seed):
            pairs = zip(scene.own, scene.mix, unbabble.debleed(scene.mix, RATE), strict=True)
            rows.setdefault(name, []).extend((si_sdr(own, mix), si_sdr(own, out)) for own, mix, out in pairs)
    print_table(
        ("Scene", "Input dB", "Output dB", "Least gain of any track"),
        ((name, *np.mean(row, axis=0), np.diff(row).min()) for name, row in rows.items()),
    )
    rows = {}
    for seed in SEEDS:
        for name, sway in (("still", 0), ("sway 1 cm", 0.01)):
            scene, where = with_quiet_sounds(table([1, 1], seed, sway=sway), seed)
            own, mix, out = scene.own[0], scene.mix[0], unbabble.debleed(scene.mix, RATE)[0]
            tone, heard, left = (20 * np.log10(x.reshape(-1, RATE // 10).std(axis=1)) for x in (own, mix, out))
            listening = (tone < np.quantile(tone, 0.1) + 1.5) & (heard > tone + 6)
            quiet = (si_sdr(own[where], x[where]) for x in (mix, out))
            rows.setdefault(name, []).append((*quiet, *np.quantile((left - tone)[listening], (0.1, 0.9))))
    print_table(
        ("Heads", "Quiet sounds in, dB", "out", "Room tone under bleed, 10th percentile, dB", "90th"),
        ((name, *np.mean(row, axis=0)) for name, row in rows.items()),
    )


def clocks() -> None:
    """The worst errors on 10 minutes of three people, with starts up to 10 minutes and clocks up to 200 ppm apart."""
    rows = []
    for name, sway in (("still", 0), ("sway 3 cm", 0.03)):
        rng, errors = np.random.default_rng(0), []
        mix = table([1, 1, 1], SEEDS[0], seconds=600, sway=sway).mix
        for wait in (0, 20, 595):
            first = np.r_[mix[0, : RATE // 4].std() * rng.standard_normal(wait * RATE, np.float32), mix[0]]
            truth = [(rng.uniform(0, 5), rng.uniform(-200, 200)) for _ in mix[1:]]
            tracks = [first, *(on_own_clock(*clock)(track) for clock, track in zip(truth, mix[1:], strict=True))]
            found = find_clocks([ArraySource(track[None], RATE) for track in tracks])[1:]
            for clock, (late, ppm) in zip(found, truth, strict=True):
                offset = wait + round(late * RATE) / RATE / (1 + ppm * 1e-6)
                errors.append((1000 * (clock.offset - offset), clock.drift - ppm, len(clock.dropouts)))
        rows.append((name, *np.abs(errors).max(axis=0)))
    print_table(("Heads", "Offset error, ms", "Drift error, ppm", "False dropouts"), rows)


def speed() -> None:
    """Processor seconds for a minute, on one core."""
    os.environ["UNBABBLE_THREADS"], rows = "1", []
    for people, rate in ((2, RATE), (3, RATE), (8, RATE), (3, 48_000)):
        mix = soxr.resample(table([1] * people, SEEDS[0]).mix.T, RATE, rate).T
        mix = np.ascontiguousarray(mix + 1e-4 * np.random.default_rng(0).standard_normal(mix.shape, np.float32))
        with threadpool_limits(1):
            ours = best_time(lambda: unbabble.debleed(mix, rate))  # noqa: B023
            theirs = best_time(lambda: auxiva(mix), 1 if people * rate > 3 * RATE else 2)  # noqa: B023
        rows.append((people, rate, ours, theirs, theirs / ours))
    del os.environ["UNBABBLE_THREADS"]
    print_table(("People", "Hz", "unbabble s", "AuxIVA s", "Times faster"), rows)


def cores() -> None:
    """A minute on one thread and on two. The calling thread's share is work that no other can take over."""
    rows, mix = [], table([1, 1, 1], SEEDS[0]).mix
    for rate in (RATE, 48_000):
        wide = np.ascontiguousarray(soxr.resample(mix.T, RATE, rate).T)
        wide += 1e-4 * np.random.default_rng(0).standard_normal(wide.shape, np.float32)
        work, walls = functools.partial(unbabble.debleed, wide, rate), []
        for threads in "12":
            os.environ["UNBABBLE_THREADS"] = threads
            walls.append(best_time(work, 4, time.perf_counter))
        alone = best_time(work, 1, time.thread_time) / best_time(work, 1)
        rows.append((rate, *walls, walls[0] / walls[1], 100 * alone))
    del os.environ["UNBABBLE_THREADS"]
    print_table(("Hz", "One thread, s", "Two, s", "Times faster", "Calling thread, %"), rows)


def hour() -> None:
    """The command on three 48 kHz files from separate recorders, with bleed in every band."""
    talk = table([1, 1, 1], SEEDS[0], seconds=300).mix
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for minutes in (5, 60):
            paths = [Path(folder, f"{minutes}-{k}.wav") for k in range(len(talk))]
            for path, track, (late, ppm) in zip(paths, talk, ((0, 0), (1.3, 60), (0.4, -35)), strict=True):
                wide = np.zeros(3 * len(track), np.float32)
                wide[::3] = track  # its images fill the treble
                drifting = soxr.ResampleStream(48_000, 48_000 * (1 + ppm * 1e-6), 1)
                with soundfile.SoundFile(path, "w", 48_000, 1, "PCM_24") as file:
                    for n in range(minutes // 5):
                        file.write(drifting.resample_chunk(wide[0 if n else round(late * 48_000) :]))
            wall, used, peak = run("debleed", *paths, "-o", Path(folder, str(minutes)))
            rows.append((minutes, wall, used, 60 * minutes / wall, peak))
    print_table(("Minutes", "Wall s", "Processor s", "Times real time", "Peak MB"), rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, clocks, speed, cores, hour)}
    for name in sys.argv[1:] or parts:
        parts[name]()
