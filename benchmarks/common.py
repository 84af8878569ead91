"""What the benchmarks share: the recordings and scenes in `../shared`, a stopwatch, and tables."""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

SHARED = Path(__file__).resolve().parents[2] / "shared"
AUDIO = SHARED / "audio"


def yardstick(name: str) -> ModuleType:
    """One of the yardstick's modules: `scenes`, `measures` or `score`."""
    if not SHARED.is_dir():
        raise SystemExit(f"the benchmarks need the recordings in {SHARED}")
    if str(SHARED / "yardstick") not in sys.path:
        sys.path.append(str(SHARED / "yardstick"))
    return import_module(name)


def best_time(work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.process_time) -> float:
    """The least seconds that `work` takes. Processor time by default; pass `time.perf_counter` for several cores."""
    times = []
    for _ in range(repeats):
        began = clock()
        work()
        times.append(clock() - began)
    return min(times)


def rnnoise(blocks: Iterable[np.ndarray]) -> None:
    """Run RNNoise over mono blocks at 48 kHz, as its Python package documents."""
    from pyrnnoise import RNNoise

    denoiser = RNNoise(sample_rate=48_000)
    for block in blocks:
        for _ in denoiser.denoise_chunk((block[None] * 32767).astype(np.int16)):
            pass


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, a row at a time."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = (f"{cell:.2f}" if isinstance(cell, float | np.floating) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
