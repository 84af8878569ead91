"""Train the guided network and write its weights into the package. Run it again to resume."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from training.guided.export import stored
from training.guided.recipe import ABLATIONS, CLIPS, SHIPPED, VALIDATION_BATCHES
from training.guided.reference import write_reference
from training.guided.train import Data, train
from unbabble.models.guided.weights import weights_path

parser = argparse.ArgumentParser("python -m training.guided", description=__doc__)
parser.add_argument("--audio", type=Path, default=Path("../shared/audio/train"), help="holds speech/ and noise/")
parser.add_argument("--runs", type=Path, default=Path("training/runs"), help="where checkpoints go")
parser.add_argument("--ablations", action="store_true", help="measure what each part is worth, and ship nothing")
parser.add_argument("--clips", type=int, default=CLIPS, help="clips in a batch; about 12 suit a CPU")
parser.add_argument("--share", type=float, default=1.0, help="the share of the recipe's steps to take")
arguments = parser.parse_args()

arguments.runs.mkdir(parents=True, exist_ok=True)
data = Data(arguments.audio, arguments.clips, VALIDATION_BATCHES)
for run in ABLATIONS if arguments.ablations else SHIPPED:
    print(run.name, train(replace(run, steps=round(run.steps * arguments.share)), data, arguments.runs))
    if not arguments.ablations:
        best = torch.load(arguments.runs / f"{run.name}.best.pt", "cpu")
        np.savez_compressed(weights_path(run.design.lookahead), **stored(best))
        write_reference(run.design)
