"""Time every job through every interface, with peak memory and the peers, on Linux.

    python benchmarks/every_job.py [--seconds 3 60 1800] [--rates 16000 48000] [--cores 1 2] [--jobs extract ...]
    python benchmarks/every_job.py --first-run

Each figure comes from a process of its own, held to its cores. Calls and the page are timed once they are warm; the
command is timed whole. Peers run on at most a minute. All of it takes hours, so choose.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import soundfile
import soxr
from common import print_table
from one_job import JOBS
from scipy.signal import oaconvolve

import unbabble

LONGEST_FOR_PEERS = 60


def make_inputs(folder: Path, seconds: int, rate: int) -> None:
    """Scenes in simulated rooms, from seeds that nothing else uses. Long ones repeat a minute."""
    from bleed_scenes import table
    from common import AUDIO, yardstick
    from simulated_rooms import Setup, simulate

    scenes, length = yardstick("scenes"), min(seconds, 60)
    person, room = scenes.speakers(AUDIO)[3], simulate("", Setup(2, 2, seconds=length, rate=rate), 901)
    speech = scenes.at_level(scenes.load(person / "test.flac", rate, length))
    hall = oaconvolve(speech, scenes.load(AUDIO / "echoes/rostock_seminar-room.flac", rate))[: len(speech)]
    tracks = soxr.resample(table([1, 1], 902).mix.T, scenes.RATE, rate)[: length * rate]
    sounds = {
        "speech": speech,
        "noisy": speech + scenes.at_level(scenes.load(AUDIO / "noise/fullband_street.flac", rate, length), 5),
        "room": room.mix.T,
        "desk": room.truth.T @ [[0.8, 0.3], [0.4, 0.7]],
        "hall": hall * (speech.std() / hall.std()),
        "tracks": tracks,
        "call": tracks.sum(axis=1),
    }
    for name, audio in sounds.items():
        with soundfile.SoundFile(folder / f"{name}.wav", "w", rate, audio[0].size, "PCM_16") as file:
            for _ in range(seconds // length):
                file.write(audio)
    unbabble.enroll(scenes.load(person / "enrol.flac", rate), rate).save(folder / "me.voice")


def measure(folder: Path, cores: int, *what: str, **variables: str) -> tuple[float, int]:
    """Seconds and peak MB of one run of `one_job.py`."""
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("one_job.py"), *what],
        cwd=folder,
        env=os.environ | {"OPENBLAS_NUM_THREADS": str(cores), "UNBABBLE_THREADS": str(cores)} | variables,
        preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f"{what} failed:\n{done.stderr}")
    seconds, peak = done.stdout.split()[-2:]
    return time.perf_counter() - began if what[0] == "command" else float(seconds), int(peak)


def rows(folder: Path, seconds: int, cores: int, names: list[str], interfaces: list[str]) -> Iterator[list[object]]:
    peers: dict[str, float] = {}
    for name in names:
        job = JOBS[name]
        if seconds < job.least_seconds:
            continue
        found = {way: measure(folder, cores, way, name) for way in interfaces if getattr(job, way)}
        beside = []
        for peer in job.peers if seconds <= LONGEST_FOR_PEERS and "call" in found else ():
            if peer == "senko" and not find_spec(peer):  # it needs torch, so it is in no dependency group
                beside.append("senko is not installed")
                continue
            peers[peer] = peers.get(peer) or measure(folder, cores, "peer", peer)[0]
            beside.append(f"{peers[peer] / found['call'][0]:.1f} {peer}")
        cells = (f"{found[way][0]:.3f} s, {found[way][1]} MB" if way in found else "" for way in interfaces)
        yield [name, *cells, "; ".join(beside)]


def first_runs(folder: Path, names: list[str]) -> Iterator[list[object]]:
    for name in (name for name in names if JOBS[name].command):
        with tempfile.TemporaryDirectory() as cache:
            first, second = (measure(folder, 2, "command", name, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
        yield [name, first, second, first - second]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=int, nargs="+", default=[3, 60, 1800])
    parser.add_argument("--rates", type=int, nargs="+", default=[16_000, 48_000])
    parser.add_argument("--cores", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--interfaces", nargs="+", default=["call", "command", "page"])
    parser.add_argument("--first-run", action="store_true", help="time the command with nothing compiled")
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        if chosen.first_run:
            make_inputs(work, 10, 48_000)
            print_table(["10 s at 48 kHz", "First run, s", "Second, s", "Extra, s"], first_runs(work, chosen.jobs))
        for seconds, rate in () if chosen.first_run else itertools.product(chosen.seconds, chosen.rates):
            make_inputs(work, seconds, rate)
            for cores in chosen.cores:
                header = [
                    f"{seconds} s, {rate} Hz, cores: {cores}",
                    *chosen.interfaces,
                    "The call is times faster than",
                ]
                print_table(header, rows(work, seconds, cores, chosen.jobs, chosen.interfaces))
