"""Tells stereo whose talkers all share the centre, as in a mixed podcast or film, from two microphones.

The difference of the channels then holds only music, ambience or coding noise. It does not rise when someone speaks,
as it does for every talker in a room and every one who is panned.
"""

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.pool import side_by_side
from unbabble.dsp.stft import Stft
from unbabble.separation.instantaneous.directions import Patches
from unbabble.separation.microphones import EXCERPT_SECONDS, RATE, Microphones

STFT = Stft.hann(1024, 512)
BINS = slice(8, 256)  # 125 Hz to 4 kHz
NEAR, SOME = 0.03, 0.1  # of the middle's power in the side, for a patch to be near the centre; and a share of patches
PROMINENT = 10  # times its bin's median in an excerpt, from which a point says where its sound comes from
LEAST_POINTS = 100  # that are prominent speech, for an excerpt to count
RISE = 3  # times its bin's median, up to which the side holds none of the speech
CODING_NOISE = 3e-4  # of the middle's power; so little in the side is no place of its own
MOST_ELSEWHERE = 0.08  # of the excerpts, which chance or a cymbal can put off the centre


def shares_the_centre(mics: Microphones, patches: Patches) -> bool:
    """Whether there is speech, and all of it is the same in both of two channels. The cheap tests come first."""
    if mics.channels != 2:
        return False
    middle_and_side = np.array([[1, 1], [1, -1]], np.float32) * mics.levels.T / mics.levels.max()
    middle, side = patches.powers(middle_and_side)
    loud = middle >= np.partition(middle, -len(middle) // 10)[-len(middle) // 10]
    if np.mean(side[loud] < NEAR * middle[loud]) < SOME:
        return False
    audio = middle_and_side @ mics.sample
    middle, side = _excerpts(audio)
    if not _centred(middle, side, middle).any():
        return False

    from unbabble.extraction import extract

    centred = _centred(middle, side, _excerpts(extract(audio[:1], RATE))[0])
    return bool(len(centred) and np.mean(~centred) <= MOST_ELSEWHERE)


def _excerpts(audio: Floats) -> Floats:
    """Powers, (channels, excerpts, frames, bins)."""
    powers = np.square(np.abs(STFT.forward(audio)[..., BINS]))
    frames = min(int(EXCERPT_SECONDS * RATE / STFT.hop), powers.shape[1])
    return powers[:, : powers.shape[1] // frames * frames].reshape(len(audio), -1, frames, powers.shape[2])


def _centred(middle: Floats, side: Floats, speech: Floats) -> NDArray[np.bool_]:
    """For each excerpt that has speech, whether the side stays as it was at most of that speech's points."""
    usual_middle, usual_side = side_by_side(lambda each: np.median(each, axis=1, keepdims=True), (middle, side))
    points = (middle > PROMINENT * usual_middle) & (speech > middle / 2) & (middle > 1e-3 * middle.mean())
    unmoved = points & (side < RISE * usual_side + CODING_NOISE * middle)
    counts = points.sum(axis=(1, 2))
    return np.asarray((2 * unmoved.sum(axis=(1, 2)) > counts)[counts >= LEAST_POINTS])
