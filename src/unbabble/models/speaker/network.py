"""The speaker network, on one stretch of sound."""

import functools
from pathlib import Path

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.dense import NORMED, PLAIN, dense
from unbabble.models import layers
from unbabble.models.blocks import BandBlocks, Block
from unbabble.models.guided.layout import POWER_FLOOR
from unbabble.models.speaker import layout
from unbabble.models.speaker.layout import BANDS, FRAME, HOPS, LEVEL_HOPS, SPEECH, STFT, WORDLESS
from unbabble.models.weights import Weights

MELS = layout.mel_bank()
MIDDLE, TREBLE, NARROW = slice(32, 68), slice(78, None), 2e-4  # mels from 1 to 3.4 kHz and from 4.5; their ratio
NEARBY_HOPS = 64  # to each side: as much as a clip in training held


def weights_path(name: str) -> Path:
    """Of "speaker", or of "presence", the small form that only detects."""
    return Path(__file__).with_name(f"{name}.npz")


@functools.cache
def shipped(name: str = "speaker") -> Weights:
    return Weights.load(weights_path(name), layout)


def _averaged(x: Floats) -> Floats:
    return layers.running_mean(x, np.zeros(x.shape[1] + 1, np.float32), LEVEL_HOPS, True)


def _powers(audio: Floats) -> Floats:
    frames = -(-len(audio) // FRAME)
    spectra = STFT.forward(np.pad(audio, (0, frames * FRAME - len(audio))))[1 : frames * HOPS + 1]
    return np.asarray((np.square(spectra.real) + np.square(spectra.imag)) @ MELS + np.float32(POWER_FLOOR), np.float32)


def _maps(power: Floats, *, quick: bool = False) -> Floats:
    """A `quick` level falls with the sound, so that a voice which is suddenly quiet does not seem another's."""
    frames, loudness = len(power) // HOPS, np.sqrt(power.mean(axis=1, keepdims=True))
    level = _averaged(loudness)
    if quick:
        nearby = np.lib.stride_tricks.sliding_window_view(np.pad(loudness[:, 0], NEARBY_HOPS), 2 * NEARBY_HOPS + 1)
        level = np.minimum(level, nearby.max(axis=1, keepdims=True))
    absolute = np.asarray(np.log(power / np.square(level) + layout.RELATIVE_FLOOR) / 4 + 1, np.float32)
    maps: Floats = np.stack([absolute, 1.5 * (absolute - _averaged(absolute))], axis=-1)
    return maps.reshape(frames, HOPS, BANDS, -1).swapaxes(1, 2).reshape(frames * BANDS, -1)


def _trunk(weights: Weights, maps: Floats) -> Floats:
    named = weights.layers
    bands = dense(maps, named["project"], PLAIN)
    bands.reshape(-1, BANDS, bands.shape[1])[...] += weights.arrays["place"]
    summary = dense(BandBlocks(weights, "bands", BANDS)(bands), named["summarise"], PLAIN)[:, : layout.BAND_SUMMARY]
    x = dense(summary.reshape(len(bands) // BANDS, -1).copy(), named["gather"], PLAIN)
    for k, dilation in enumerate(layout.DILATIONS):
        if f"blocks.{k}.taps" in weights.arrays:
            x = Block(weights, f"blocks.{k}", dilation)(x)
    return x


def _detectors(weights: Weights, x: Floats) -> Floats:
    return dense(x, weights.layers["detect"], NORMED)[:, : len(layout.DETECTORS)]


def listen(audio: Floats) -> tuple[Floats, Floats, Floats]:
    """Each frame of (samples,) at `layout.RATE`: its embedding, the logits of `layout.DETECTORS`, and its `presence`.

    The sum of a person's embeddings points to who they are. A frame that tells little is short.
    """
    weights, small, power = shipped(), shipped("presence"), _powers(audio)
    x, maps = _trunk(weights, _maps(power, quick=True)), _maps(power)
    embeddings, spectrum = dense(x, weights.layers["describe"], NORMED), power.mean(axis=0)
    if spectrum[TREBLE].sum() < NARROW * spectrum[MIDDLE].sum():  # or everybody on a telephone would sound alike
        embeddings -= embeddings @ (ways := weights.arrays["narrow_ways"]).T @ ways
    return embeddings, _detectors(weights, x), _detectors(small, _trunk(small, maps))


def presence(audio: Floats) -> Floats:
    """The small form's logits for each frame: `SPEECH`, `PERSON` and `WORDLESS`."""
    weights = shipped("presence")
    return _detectors(weights, _trunk(weights, _maps(_powers(audio))))


def frames_of(audio: Floats) -> tuple[Floats, Floats]:
    """Each frame's embedding, and the two forms' joint logits of `layout.DETECTORS`."""
    embeddings, logits, small = listen(audio)
    logits[:, SPEECH], logits[:, WORDLESS] = (logits[:, SPEECH] + small[:, SPEECH]) / 2, small[:, WORDLESS]
    return embeddings, logits
