"""`mix` on episodes made from the shared recordings: bleed, a fan, echo, laughs, separate clocks, people 16 dB apart.

python benchmarks/mix.py levels [EPISODES]     people's loudness, and each stem against the jobs run one by one
python benchmarks/mix.py coding                loudness and true peak of each lossy format, by FFmpeg's meter
python benchmarks/mix.py speed [MINUTES]       time and memory of the command on three 48 kHz tracks
"""

import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from common import AUDIO, print_table, yardstick
from scipy.ndimage import median_filter
from scipy.signal import correlate, fftconvolve

from unbabble import jobs

scenes = yardstick("scenes")
RATE, SECONDS = 16_000, 100
NAMES = ("host", "guest", "third")
GAINS = (0, -16, -8)  # dB
CLOCKS = ((1.3, 0), (0, 60), (2.1, -35))  # seconds late, and ppm fast
LEAN = (35, 70)  # seconds between which the third person is 10 dB quieter
WITH_PEAK_MEMORY = "from unbabble.cli import main; assert not main(); print(open('/proc/self/status').read())"
QUIET = 3  # seconds before anyone speaks


@dataclass(frozen=True)
class Episode:
    tracks: list[np.ndarray]  # as recorded
    truth: np.ndarray  # each person's direct sound and first 50 ms, on the true clock
    speaking: np.ndarray  # their turns, laughs left out
    laughs: list[tuple[int, slice]]


def episode(seed: int) -> Episode:
    rng, time = np.random.default_rng(seed), np.arange(SECONDS * RATE) / RATE
    dry = scenes.conversation(scenes.voices(AUDIO, 3, 3 * seed, 60), SECONDS - QUIET, rng)
    dry = np.pad(dry, ((0, 0), (QUIET * RATE, 0)))
    speaking, laughs = dry != 0, []
    for who, at in ((0, 20), (1, 55)):  # 6 dB over their speech
        laugh = scenes.load(sorted(AUDIO.glob("human/laugh*"))[(seed + who) % 4])[: 3 * RATE]
        laughs.append((who, span := slice(at * RATE, at * RATE + len(laugh))))
        dry[who, span], speaking[who, span] = scenes.at_level(laugh, -6), False
    dry[2] *= np.interp(time, [LEAN[0] - 0.3, LEAN[0], LEAN[1], LEAN[1] + 0.3], [1, 10**-0.5, 10**-0.5, 1])
    own, leak = scenes.close_mics(dry, np.load(sorted(AUDIO.glob("rooms/*.npz"))[seed % 4])["rir"])
    room = scenes.load(sorted(AUDIO.glob("echoes/*.flac"))[seed % 8])
    room = room[np.abs(room).argmax() :] / np.linalg.norm(room)
    echoing = fftconvolve(dry[1], room)[: len(time)]  # the guest sits back from the microphone
    own[1] += (gain := 0.7 * dry[1].std() / echoing.std()) * echoing
    truth = dry.copy()
    truth[1] += gain * fftconvolve(dry[1], room[: RATE // 20])[: len(time)]
    fan = scenes.at_level(scenes.load(AUDIO / f"noise/machine_{1 + seed % 2}.flac", seconds=SECONDS), 22)
    heard = own + leak + np.stack([np.roll(fan, 7 * RATE * k) for k in range(3)])
    tracks = [
        soxr.resample(track * 10 ** (gain / 20), RATE, RATE * (1 + ppm * 1e-6))[round(late * RATE) :]
        for track, gain, (late, ppm) in zip(heard, GAINS, CLOCKS, strict=True)
    ]
    return Episode(tracks, truth, speaking, laughs)


def save(tracks: list[np.ndarray], folder: Path, rate: int = RATE, repeats: int = 1) -> list[Path]:
    paths = [folder / f"{name}.wav" for name in NAMES]
    for path, track in zip(paths, tracks, strict=True):
        with soundfile.SoundFile(path, "w", rate, 1, "PCM_24") as file:
            for _ in range(repeats):
                file.write(track)
    return paths


def ebur128(sound: Path | np.ndarray) -> tuple[float, float]:
    """FFmpeg's loudness and true peak."""
    raw = isinstance(sound, np.ndarray)
    source = ["-f", "f32le", "-ar", str(RATE), "-i", "-"] if raw else ["-i", str(sound)]
    command = ["ffmpeg", *source, "-af", "ebur128=peak=true:framelog=verbose", "-f", "null", "-"]
    summary = subprocess.run(command, input=sound.astype("<f4").tobytes() if raw else b"", capture_output=True).stderr
    return float(re.search(rb"  I: +(\S+)", summary)[1]), float(re.search(rb"Peak: +(\S+)", summary)[1])


def on_true_clock(sound: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Shifted, by a fraction of a sample too, to where it best matches the truth."""
    size = 2 * len(truth)
    lag = correlate(sound, truth).argmax() - len(truth) + 1
    spectrum, turns = np.fft.rfft(sound, size), 2j * np.pi * np.fft.rfftfreq(size)
    cross = spectrum * np.fft.rfft(truth, size).conj()
    lag = max(lag + np.arange(-0.5, 0.55, 0.1), key=lambda shift: (cross * np.exp(turns * shift)).real.sum())
    return np.fft.irfft(spectrum * np.exp(turns * lag))[: len(truth)]


def turn_by_turn(truth: np.ndarray, result: np.ndarray) -> float:
    """SI-SDR with a scale that follows the result's level over 7 s of speech, so that levelling is no error."""
    truth, result = (x[QUIET * RATE :].reshape(-1, RATE) for x in (truth, result))
    power = np.square(truth).sum(axis=1)
    loud = np.flatnonzero(power > power.max() / 1000)
    scales = median_filter((truth * result).sum(axis=1)[loud] / power[loud], 7, mode="reflect")
    scales = np.interp(np.arange(len(truth)), loud, scales)[:, None]
    return float(10 * np.log10(power.sum() / np.square(result / scales - truth).sum()))


def one_by_one(paths: list[Path], folder: Path) -> list[Path]:
    aligned = jobs.debleed_files(paths, folder / "1", align=True).paths("aligned")
    clean = [jobs.extract_file(path, folder / "2").paths()[0] for path in aligned]
    return [jobs.dereverb_file(path, folder / "3").paths()[0] for path in clean]


def levels(folder: Path, episodes: int) -> Iterator[list[object]]:
    for seed in range(episodes):
        made, here = episode(seed), folder / str(seed)
        here.mkdir()
        paths = save(made.tracks, here)
        report = jobs.mix_files(paths, here / "episode.wav", stems=True)
        stems, alone = (
            [on_true_clock(soundfile.read(path)[0], truth) for path, truth in zip(files, made.truth, strict=True)]
            for files in (report.paths("stem"), one_by_one(paths, here))
        )
        people = [ebur128(stem[turns])[0] for stem, turns in zip(stems, made.speaking, strict=True)]
        away = np.zeros(SECONDS * RATE, bool)
        away[(LEAN[0] + 5) * RATE : LEAN[1] * RATE] = True
        back = np.arange(len(away)) > (LEAN[1] + 5) * RATE
        before = ebur128(stems[2][: LEAN[0] * RATE][made.speaking[2, : LEAN[0] * RATE]])[0]
        steps = [ebur128(stems[2][made.speaking[2] & part])[0] - before for part in (away, back)]
        sizes = [
            20 * np.log10(stems[k][span].std() / stems[k][made.speaking[k]].std())
            - 20 * np.log10(alone[k][span].std() / alone[k][made.speaking[k]].std())
            for k, span in made.laughs
        ]
        pause = soundfile.read(report.paths()[0])[0][RATE // 2 : 2 * RATE]
        scores = [[turn_by_turn(*pair) for pair in zip(made.truth, each, strict=True)] for each in (stems, alone)]
        yield [
            seed,
            float(np.ptp(people)),
            max(steps, key=abs),
            max(sizes, key=abs),
            20 * np.log10(pause.std()),
            *(", ".join(f"{score:.1f}" for score in each) for each in scores),
        ]


def coding(folder: Path) -> Iterator[list[object]]:
    paths = save([soxr.resample(track, RATE, 48_000) for track in episode(0).tracks], folder, 48_000)
    for suffix in (".mp3", ".m4a", ".opus"):
        yield [suffix, *ebur128(jobs.mix_files(paths, folder / f"episode{suffix}").paths()[0])]


def speed(folder: Path, minutes: int) -> Iterator[list[object]]:
    tracks = [soxr.resample(track, RATE, 48_000) for track in episode(0).tracks]
    # Each recorder's stretch is one true period long, so that the repeats stay in step.
    periods = [round(SECONDS * 48_000 * (1 + ppm * 1e-6)) for _, ppm in CLOCKS]
    tracks = [
        np.concatenate([track, track[: period - len(track)] / 1000])
        for track, period in zip(tracks, periods, strict=True)
    ]
    paths = save(tracks, folder, 48_000, repeats := max(round(minutes * 60 / SECONDS), 1))
    began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-c", WITH_PEAK_MEMORY, "mix", *paths, "-o", folder / "episode.mp3"]
    peak = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.partition(b"VmHWM:")[2].split()[0]
    wall, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, processor = repeats * SECONDS, used.ru_utime + used.ru_stime - before.ru_utime - before.ru_stime
    yield [seconds / 60, seconds / wall, seconds / processor, int(peak) // 1024]


def main() -> None:
    part, numbers = sys.argv[1], [int(word) for word in sys.argv[2:]]
    with tempfile.TemporaryDirectory() as folder:
        if part == "levels":
            header = ["Episode", "People, LU apart", "After a step, LU", "Laughs changed, dB", "Pause, dBFS"]
            print_table([*header, "Stems, SI-SDR", "One by one"], levels(Path(folder), *numbers or [4]))
        elif part == "coding":
            print_table(["Format", "LUFS", "dBTP"], coding(Path(folder)))
        else:
            header = ["Minutes", "Times real time", "The same, by processor time", "Peak memory, MB"]
            print_table(header, speed(Path(folder), *numbers or [60]))


if __name__ == "__main__":
    main()
