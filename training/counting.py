"""Fit the weights that count voices in a room, on simulated rooms and the training recordings.

    python -m training.counting

Run it again after the guided network's embeddings change, as some features come from those. It needs the benchmarks'
packages.
"""

import csv
import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile
from sklearn.neural_network import MLPClassifier

from unbabble.dsp.source import ArraySource
from unbabble.models.guided.features import embedding_hash
from unbabble.separation.microphones import find_microphones
from unbabble.separation.room.counting import WEIGHTS_PATH, Features, gather_features

HARD_SEEDS, HALL_SEEDS = range(7000, 8500), range(8500, 9000)
NETWORKS, HIDDEN, DECAY = 4, 16, 5.0


def examples() -> Iterator[tuple[list[Features], int]]:
    """The features of each scene, and its number of voices."""
    sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
    from common import AUDIO
    from simulated_rooms import hall_scenes, hard_scenes

    with (AUDIO / "train/speech/SOURCES.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if 30 < float(row["seconds"]) < 330]
    people = [AUDIO / "train/speech" / row["file"] for row in rows if not row["file"].startswith("an4")]
    kinds = ("machine", "street", "babble", "wind", "music")
    noises = [path for kind in kinds for path in sorted(AUDIO.glob(f"train/noise/{kind}_*"))]
    noises = [path for path in noises if soundfile.info(path).duration > 15]
    for scene in itertools.chain(hard_scenes(HARD_SEEDS, people, noises), hall_scenes(HALL_SEEDS, people)):
        yield gather_features(find_microphones(ArraySource(scene.mix, scene.rate)).sample)[1], len(scene.truth)


def fit(scenes: Iterable[tuple[list[Features], int]]) -> dict[str, np.ndarray]:
    """Learn from each true voice after the first, and from the first false one. Several fits are laid side by side."""
    labelled = [(row, k + 2 <= voices) for rows, voices in scenes for k, row in enumerate(rows[:voices])]
    names = list(labelled[0][0])
    rows, real = np.array([[row[name] for name in names] for row, _ in labelled]), [real for _, real in labelled]
    mean, spread = rows.mean(axis=0), rows.std(axis=0)
    fits = [
        MLPClassifier((HIDDEN,), "tanh", solver="lbfgs", alpha=DECAY, max_iter=1000, random_state=seed)
        for seed in range(NETWORKS)
    ]
    for each in fits:
        each.fit((rows - mean) / spread, real)
    inner = np.hstack([each.coefs_[0] for each in fits]) / spread[:, None]
    return {
        "features": np.array(names),
        "network": np.array(embedding_hash()),
        "inner": inner,
        "inner_bias": np.hstack([each.intercepts_[0] for each in fits]) - mean @ inner,
        "outer": np.vstack([each.coefs_[1] for each in fits])[:, 0] / NETWORKS,
        "outer_bias": np.mean([each.intercepts_[1] for each in fits]),
    }


if __name__ == "__main__":
    np.savez(WEIGHTS_PATH, **fit(examples()))
