"""The three sets of weights that share the guided network's layout."""

import functools
from pathlib import Path

from unbabble.models.guided import layout
from unbabble.models.weights import Weights


def weights_path(name: str) -> Path:
    """Of "lookahead", "causal" or "dry"."""
    return Path(__file__).with_name(f"{name}.npz")


@functools.cache
def named(name: str) -> Weights:
    return Weights.load(weights_path(name), layout)


def shipped(lookahead: bool) -> Weights:
    """The weights that keep people: for files, or for streams."""
    return named("lookahead" if lookahead else "causal")
