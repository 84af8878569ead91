"""Finds who speaks when in a room.

Only onsets are used: there the direct sound outweighs echo and steady noise, so each voice is one tight class. The
search starts with too many classes and merges them pair by pair, which escapes most poor local optima.
"""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.lanes import WIDTH
from unbabble.dsp.kernels.packed import power, smooth
from unbabble.dsp.stft import Stft
from unbabble.separation.bands import Bands, identities, in_parts, size_of, whiten
from unbabble.separation.microphones import FIRST_MICS
from unbabble.separation.room.clustering import cluster
from unbabble.separation.room.seeding import outer_products, seed_activity
from unbabble.separation.room.speech import SpeechFeatures, speech_features

BANDS = Bands(Stft.hann(1024, 512), steps=20, first=7)  # 110 Hz to 5.1 kHz
HALVES = 2  # of the bins, which two threads can cluster side by side
SPARE_CLASSES = 3
MERGES_TRIED = 3
COSTLY_MERGE = 0.1  # a loss of fit from which a merge may be of two people
RISE, OVER_BACKGROUND = 2, 4  # an onset has this many times the power of the frame before, and of steady noise
SEED_ONSETS = 5  # what a frame's seed is worth
FIRST_ROUNDS, MERGE_ROUNDS = 16, 3
ERA_FRAMES = 250  # 8 s
SAME_VOICE, APART = 0.92, 0.3  # the similarity of voice, and the overlap of eras, of someone before and after a move


@dataclass(frozen=True, eq=False)
class Classes:
    """One way to share out the onsets."""

    activity: Floats  # (frames, classes): how many onsets each class has in each frame
    covariances: Floats  # each class's spatial covariance in each bin, up to scale
    fit: float  # log likelihood per onset

    def __len__(self) -> int:
        return int(self.activity.shape[1])

    @property
    def dominant(self) -> Floats:
        """The activity, counted less in frames that are shared."""
        return self.activity * proportions(self.activity) ** 2

    def overlap(self, frames: int) -> Floats:
        """How far each two classes sound within `frames` of each other, from 0 to 1."""
        return cosines(np.stack([np.convolve(each, np.hanning(frames)) for each in self.dominant.T]))

    def merged(self, kept: int, dropped: int) -> "Classes":
        activity, covariances = self.activity.copy(), self.covariances.copy()
        activity[:, kept] += activity[:, dropped]
        covariances[:, kept] += covariances[:, dropped]
        return Classes(
            np.delete(activity, dropped, 1), np.ascontiguousarray(np.delete(covariances, dropped, 1)), self.fit
        )


class Onsets:
    """The directions of a recording's onsets. `mix` is at 16 kHz, with each channel near unit power.

    With `speech`, noise counts for little, and someone who moves stays one class.
    """

    def __init__(self, mix: Floats, speech: SpeechFeatures | None = None) -> None:
        self._x = BANDS.forward(mix[:FIRST_MICS])
        energy = power(self._x).sum(axis=2)
        self._x /= np.sqrt(energy + np.float32(1e-12))[:, :, None, None]
        self._unwhitened = self._x.copy()
        whiten(self._x, 1e-3)
        self._energy = energy = smooth(energy)
        before = np.concatenate([energy[:, :1], energy[:, :-1]], axis=1)
        background = np.quantile(energy[:, :: 1 + energy.shape[1] // 200], 0.1, axis=1, keepdims=True)
        rise = energy / (RISE * before + OVER_BACKGROUND * background + np.float32(1e-6))
        self._weights: Floats = (1 - 1 / (1 + np.minimum(rise, 1e3) ** 2)).astype(np.float32)
        self._embeddings = speech.embeddings if speech else np.zeros((energy.shape[1], 1), np.float32)
        if speech:
            favoured = self._weights * (speech.presence + np.float32(speech.floor))
            self._weights = favoured * (self._weights.sum() / (favoured.sum() + np.float32(1e-9)))
        self._likelihoods = np.empty_like(self._weights)
        self.frames = self._x.shape[1]

    @functools.cached_property
    def levels(self) -> Floats:
        """Each point's log power, against its bin's mean."""
        usual = self._energy.mean(axis=1, keepdims=True) + np.float32(1e-12)
        return np.asarray(np.log(self._energy / usual + np.float32(1e-4)))

    def start(self, activity: Floats) -> Classes:
        """Classes fitted to a given activity. Where it covers only the first frames, the rest are ignored."""
        weights, known = self._weights.copy(), len(activity)
        weights[:, known:] = 0
        activity = np.pad(activity, ((0, self.frames - known), (0, 0)))
        covariances = identities(self._x, activity.shape[1])
        for _ in range(2):
            self._round(activity, covariances, weights=weights)
        return Classes(activity, covariances, 0)

    def activity_of(self, voices: Floats) -> Floats:
        """The onsets, (frames, voices), shared out by the power of voices that are already separated."""
        powers = power(BANDS.forward(voices / (voices.std() + np.float32(1e-20)))) + np.float32(1e-12)
        return np.asarray(np.einsum("stnl,stl->tn", powers, self._weights / powers.sum(axis=2)))

    def improve(self, classes: Classes, rounds: int, *, refit: bool = True) -> Classes:
        """Run `rounds` of expectation and maximisation, on the activity alone unless `refit`."""
        activity, covariances = classes.activity, classes.covariances.copy()
        for _ in range(rounds):
            activity = self._round(activity, covariances if refit else covariances.copy()).sum(axis=0) @ np.ones(
                WIDTH, np.float32
            )
        fit = np.vdot(np.log(self._likelihoods), self._weights) / (self._weights.sum() + 1e-9)
        return Classes(activity, covariances, float(fit))

    def merges(self, count: int) -> Iterator[Classes]:
        """Yield `count` classes, then one fewer, and so on down to one."""
        classes = self.improve(self.start(SEED_ONSETS * seed_activity(self._x, self._weights, count)), FIRST_ROUNDS)
        yield classes
        while len(classes) > 1:
            classes = self._merge_two(classes)
            yield classes

    def _merge_two(self, classes: Classes) -> Classes:
        mass, pairs = classes.activity.sum(axis=0) + 1e-9, list(itertools.combinations(range(len(classes)), 2))
        cost = (1 - self.statistics(classes)[0]) / (1 / mass + 1 / mass[:, None])  # as in Ward's method
        trials = (
            self.improve(classes.merged(*pair), MERGE_ROUNDS)
            for pair in sorted(pairs, key=cost.__getitem__)[:MERGES_TRIED]
        )
        best = max(trials, key=lambda trial: trial.fit)
        if classes.fit - best.fit > COSTLY_MERGE:
            # One person in two places fits one class worse than two people may, so only the voice can tell.
            moved = self.voice_similarity(classes) * (classes.overlap(ERA_FRAMES) < APART)
            pair = max(pairs, key=moved.__getitem__)
            if moved[pair] > SAME_VOICE:
                activity = classes.merged(*pair).activity
                return replace(self.improve(self.start(activity), 1), activity=activity)
        return self.improve(best, MERGE_ROUNDS)

    def statistics(self, classes: Classes, *maps: Floats) -> tuple[Floats, ...]:
        """How alike each two classes' directions are, from -1 to 1; how sharp each one's onsets; its mean of `maps`."""
        shares = self._round(classes.activity, classes.covariances.copy(), len(self._x))
        mass = np.einsum("stnl->snl", shares)
        eye = np.eye(classes.covariances.shape[2], dtype=np.float32)[..., None]
        traces = np.trace(classes.covariances, axis1=2, axis2=3)[:, :, None, None] + 1e-20
        deviation = (classes.covariances / traces - eye / len(eye)) * np.sqrt((2 - eye) * mass[:, :, None, None])
        deviation = unit(deviation.swapaxes(0, 1).reshape(len(classes), -1))
        sums = (np.einsum("stnl,stl->n", shares, values) for values in (self._weights, *maps))
        return deviation @ deviation.T, *(total / (mass.sum(axis=(0, 2)) + 1e-9) + 1e-9 for total in sums)

    def voice_similarity(self, classes: Classes) -> Floats:
        """How alike each two classes sound, from -1 to 1."""
        return cosines(classes.dominant.T @ self._embeddings)

    def mean_phases(self, activity: Floats, first: int = 0) -> Floats:
        """Each class's mean phase differences, as a vector, for an activity that starts at frame `first`.

        Echoes cancel in it, so it is short for a class of echo, and the angle between two compares the direct paths.
        """
        frames, weights = slice(first, first + len(activity)), activity * proportions(activity) ** 4
        x = self._unwhitened[:, frames, 0] + 1j * self._unwhitened[:, frames, 1]
        cross = x[:, :, 1:] * (x[:, :, :1].conj() * self._weights[:, frames, None])
        means = np.tensordot(weights, cross, (0, 1)).reshape(weights.shape[1], -1).view(np.float32)
        phases: Floats = means / (self._weights[:, frames].sum(axis=(0, 2)) @ weights + np.float32(1e-12))[:, None]
        return phases

    def block_sums(self, activity: Floats, frames: int) -> tuple[Floats, Floats]:
        """Each class's sum of directions, and of their weights, in blocks of `frames`: both (classes, blocks, any)."""
        blocks, classes = self.frames // frames, activity.shape[1]
        shares = self._round(activity, self.start(activity).covariances, len(self._x))[:, : blocks * frames]
        weights = np.square(shares).transpose(0, 3, 1, 2).reshape(-1, blocks, frames, classes).mT
        directions = outer_products(self._x[:, : blocks * frames])
        sums = weights @ directions.transpose(0, 3, 1, 2).reshape(len(weights), blocks, frames, -1)
        return sums.transpose(2, 1, 0, 3).reshape(classes, blocks, -1), weights.sum(axis=3).T

    def _round(
        self, activity: Floats, covariances: Floats, blocks: int = HALVES, weights: Floats | None = None
    ) -> Floats:
        weights = self._weights if weights is None else weights
        priors = np.repeat(proportions(activity, 0.1)[None, ..., None], WIDTH, axis=-1)
        shares = np.zeros((blocks, *priors.shape[1:]), np.float32)
        in_parts(cluster, (self._x, weights, priors, covariances, shares, self._likelihoods), 1e-2, size_of(self._x))
        return shares


def unit(rows: Floats) -> Floats:
    """Each row at length 1."""
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-12)))


def cosines(rows: Floats) -> Floats:
    """Of the angle between each two rows."""
    return unit(rows) @ unit(rows).T


def proportions(activity: Floats, pseudocount: float = 1.0) -> Floats:
    """Each class's share of each frame. `pseudocount` onsets are added to all, so a frame with few is shared evenly."""
    padded = activity + np.float32(pseudocount)
    shares: Floats = padded / (padded @ np.ones((padded.shape[1], 1), np.float32))
    return shares


def find_activity(mix: Floats, speakers: int, *, quick: bool) -> Floats:
    """The activity, (frames of `BANDS`, voices), of `speakers` voices. If `quick`, by their directions alone."""
    merges = Onsets(mix, None if quick else speech_features(mix[0], BANDS)).merges(speakers + SPARE_CLASSES)
    return next(each for each in merges if len(each) == speakers).activity
