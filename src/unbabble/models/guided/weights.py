"""The shipped weights: `.npz` files of 8-bit matrices, named as the training code names them."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.dense import Layer, pack


def weights_path(lookahead: bool) -> Path:
    return Path(__file__).with_name("lookahead.npz" if lookahead else "causal.npz")


@dataclass(frozen=True, eq=False)
class Weights:
    lookahead: bool
    layers: dict[str, Layer]
    arrays: dict[str, Floats]  # what is not a dense layer

    @classmethod
    def unpack(cls, stored: Mapping[str, Any], lookahead: bool) -> "Weights":
        """A dense layer is stored as `<name>.levels`, and `<name>.affine` which holds its scales and biases."""
        names = [key.removesuffix(".levels") for key in stored if key.endswith(".levels")]
        layers = {name: pack(stored[f"{name}.levels"], *stored[f"{name}.affine"]) for name in names}
        return cls(lookahead, layers, {key: stored[key] for key in stored if key.endswith(("taps", "place"))})


@functools.cache
def shipped(lookahead: bool) -> Weights:
    with np.load(weights_path(lookahead), allow_pickle=False) as stored:
        return Weights.unpack(stored, lookahead)
