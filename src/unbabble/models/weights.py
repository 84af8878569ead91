"""The shipped networks' files: `.npz` of 8-bit matrices, named as the training code names them.

Each also holds the sizes that it was trained with, and the thresholds that were tuned to it, so that new weights cannot
silently outdate either.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.dense import Layer, pack


def sizes_of(layout: ModuleType) -> dict[str, Any]:
    """A layout's constants, as JSON would give them back."""
    plain = {name: value for name, value in vars(layout).items() if isinstance(value, int | float | tuple)}
    return {name: json.loads(json.dumps(value)) for name, value in plain.items() if name.isupper()}


@dataclass(frozen=True, eq=False)
class Weights:
    lookahead: bool
    layers: dict[str, Layer]
    arrays: dict[str, Floats]  # what is not a dense layer
    thresholds: Mapping[str, float]

    @classmethod
    def load(cls, path: Path, layout: ModuleType) -> Self:
        """A dense layer is stored as `<name>.levels`, and `<name>.affine` which holds its scales and biases."""
        with np.load(path, allow_pickle=False) as stored:
            settings = json.loads(str(stored["settings"]))
            if settings["sizes"] != sizes_of(layout):
                raise RuntimeError(f"{path.name} was trained with other sizes than those in {layout.__name__}")
            names = [key.removesuffix(".levels") for key in stored if key.endswith(".levels")]
            layers = {name: pack(stored[f"{name}.levels"], *stored[f"{name}.affine"]) for name in names}
            arrays = {key: stored[key] for key in stored if key.endswith(("taps", "place", "ways"))}
        return cls(settings["lookahead"], layers, arrays, settings["thresholds"])
