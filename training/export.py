"""Turns trained weights into the files that the package ships, and back."""

import json
from pathlib import Path

import numpy as np
from torch import Tensor

from training.thresholds import THRESHOLDS
from unbabble.dsp.kernels.dense import quantise
from unbabble.models.guided import layout as guided_layout
from unbabble.models.speaker import layout as speaker_layout
from unbabble.models.weights import sizes_of


def write(path: Path, arrays: dict[str, np.ndarray]) -> None:
    """A file that `Weights.load` reads, with today's sizes and thresholds."""
    sizes = sizes_of(speaker_layout if path.parent.name == "speaker" else guided_layout)
    settings = {"lookahead": path.stem != "causal", "sizes": sizes, "thresholds": THRESHOLDS[path.stem]}
    np.savez_compressed(path, **arrays | {"settings": np.array(json.dumps(settings))})


def stored(weights: dict[str, Tensor]) -> dict[str, np.ndarray]:
    """With the matrices in 8 bits."""
    arrays = {name: tensor.float().cpu().numpy() for name, tensor in weights.items()}
    for name in [key.removesuffix(".weight") for key in arrays if key.endswith(".weight")]:
        levels, scale = quantise(arrays.pop(f"{name}.weight"))
        arrays |= {f"{name}.levels": levels, f"{name}.affine": np.stack([scale, arrays.pop(f"{name}.bias")])}
    return arrays


def shipped_state(path: Path) -> dict[str, Tensor]:
    """A shipped file as the training code's weights, rounding and all."""
    arrays = {name: array for name, array in np.load(path).items() if name != "settings"}
    for name in [key.removesuffix(".levels") for key in arrays if key.endswith(".levels")]:
        scale, bias = arrays.pop(f"{name}.affine")
        arrays |= {f"{name}.weight": arrays.pop(f"{name}.levels") * scale[:, None], f"{name}.bias": bias}
    return {name: Tensor(array) for name, array in arrays.items()}
