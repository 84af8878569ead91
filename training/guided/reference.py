"""Records what the training code makes of a short clip with the shipped weights, so that tests need no torch."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import soxr
import torch

import unbabble
from training.guided.corpus import RATE
from training.guided.export import restored
from training.guided.network import Design, Network
from training.guided.spectra import Transform
from unbabble.models.guided.layout import BINS, framing
from unbabble.models.guided.weights import weights_path

FOLDER = Path(__file__).parents[2] / "tests/models"
SAMPLES = 64 * 256


def _clip(name: str) -> np.ndarray:
    audio, rate = unbabble.read(str(files("unbabble.jobs") / f"demo_clips/{name}.opus"))
    return soxr.resample(audio[0], rate, RATE)[None, RATE : RATE + SAMPLES]


@torch.no_grad()
@torch.compiler.set_stance("force_eager")
def write_reference(design: Design) -> None:
    path = weights_path(design.lookahead)
    network, transform = Network(design), Transform(framing(RATE, design.lookahead))
    network.load_state_dict(restored(dict(np.load(path))))
    noise = 0.02 * np.random.default_rng(0).standard_normal(SAMPLES)
    sounds = {"mix": _clip("first") + _clip("second") + noise, "enrolment": _clip("first_enrol")}
    sounds = {name: audio.astype(np.float16) for name, audio in sounds.items()}
    spectra = (transform(torch.from_numpy(audio).float())[..., :BINS] for audio in sounds.values())
    output = network(*map(torch.view_as_real, spectra))
    kept = transform.inverse(torch.view_as_complex(output.spectra))
    np.savez_compressed(FOLDER / path.name, **sounds, kept=kept.numpy(), detectors=output.detectors[0].numpy())
