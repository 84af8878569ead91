"""Train networks and write their weights into the package. Run it again to resume."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from training.export import stored, write
from training.recipe import RUNS
from training.reference import write_reference
from training.sounds import corpus
from training.speakers.narrow_bands import find_narrow_ways
from training.train import Trainer

parser = argparse.ArgumentParser("python -m training", description=__doc__)
parser.add_argument("names", nargs="*", help=f"of {', '.join(run.name for run in RUNS)}")
parser.add_argument("--audio", type=Path, default=Path("../shared/audio/train"), help="the training recordings")
parser.add_argument("--runs", type=Path, default=Path("training/runs"), help="where checkpoints go")
parser.add_argument("--clips", type=int, help="clips in a batch, in place of the recipe's")
parser.add_argument("--steps", type=int, help="steps to take, in place of the recipe's")
parser.add_argument("--thresholds", action="store_true", help="write thresholds.py into the shipped files")
arguments = parser.parse_args()

if chosen := [run for run in RUNS if run.name in arguments.names]:
    arguments.runs.mkdir(parents=True, exist_ok=True)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_flush_denormal(True)
    sides = [corpus.load(arguments.audio, device, validation=held_out) for held_out in (False, True)]
    for run in chosen:
        trainer = Trainer(replace(run, clips=arguments.clips or run.clips), *sides, arguments.runs)
        trainer.train(arguments.steps or run.steps)
        if run.name == "speaker":
            find_narrow_ways(trainer.network, sides[0].people)
        write(run.path, stored(trainer.network.state_dict()))
        write_reference(trainer.network, run.path)
if arguments.thresholds:
    for run in RUNS:
        write(run.path, dict(np.load(run.path)))
