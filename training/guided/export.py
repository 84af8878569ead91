"""Turns trained weights into the files that the package ships."""

import numpy as np
from torch import Tensor

from unbabble.dsp.kernels.dense import quantise


def stored(weights: dict[str, Tensor]) -> dict[str, np.ndarray]:
    """The arrays that `Weights.unpack` reads."""
    arrays = {name: tensor.float().cpu().numpy() for name, tensor in weights.items()}
    for name in [key.removesuffix(".weight") for key in arrays if key.endswith(".weight")]:
        levels, scale = quantise(arrays.pop(f"{name}.weight"))
        arrays |= {f"{name}.levels": levels, f"{name}.affine": np.stack([scale, arrays.pop(f"{name}.bias")])}
    return arrays


def restored(arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
    """Stored arrays as the training code's weights, rounding and all."""
    arrays = dict(arrays)
    for name in [key.removesuffix(".levels") for key in arrays if key.endswith(".levels")]:
        scale, bias = arrays.pop(f"{name}.affine")
        arrays |= {f"{name}.weight": arrays.pop(f"{name}.levels") * scale[:, None], f"{name}.bias": bias}
    return {name: Tensor(array) for name, array in arrays.items()}
