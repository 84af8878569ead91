"""Finds who speaks when in a room.

Only onsets are used: there the direct sound outweighs echo and steady noise, so each voice is one tight class. The
survey starts with too many classes and merges them pair by pair, which escapes most poor local optima.
"""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.lanes import WIDTH
from unbabble.dsp.stft import Stft
from unbabble.separation.bands import Bands, identities, power, size_of, smooth, whiten
from unbabble.separation.clustering import cluster
from unbabble.separation.listening import Impression, listen
from unbabble.separation.microphones import FIRST_MICS

BANDS = Bands(Stft.hann(1024, 512), steps=20, first=7)  # 110 Hz to 5.1 kHz
SPARE_CLASSES = 3
MERGES_TRIED = 3
DEAR = 0.1  # a loss of fit from which a merge may be of two people
ERA_FRAMES = 250  # 8 s
SAME_VOICE, APART = 0.92, 0.3  # the resemblance, and the overlap of eras, of someone before and after a move


@dataclass(frozen=True, eq=False)
class Classes:
    """One way to share out the onsets."""

    activity: Floats  # (frames, classes): how many onsets each class has in each frame
    shapes: Floats  # each class's covariance in each bin, up to scale
    fit: float  # log likelihood per onset

    def __len__(self) -> int:
        return int(self.activity.shape[1])

    @property
    def led(self) -> Floats:
        """The activity, counted less in frames that are shared."""
        return self.activity * proportions(self.activity) ** 2

    def together(self, frames: int) -> Floats:
        """How far each two classes sound within `frames` of each other, from 0 to 1."""
        return cosines(np.stack([np.convolve(each, np.hanning(frames)) for each in self.led.T]))

    def merged(self, kept: int, dropped: int) -> "Classes":
        activity, shapes = self.activity.copy(), self.shapes.copy()
        activity[:, kept] += activity[:, dropped]
        shapes[:, kept] += shapes[:, dropped]
        return Classes(np.delete(activity, dropped, 1), np.ascontiguousarray(np.delete(shapes, dropped, 1)), self.fit)


class Onsets:
    """The directions of a recording's onsets. `mix` is at 16 kHz, with each channel near unit power.

    With an `impression`, noise counts for little, and someone who moves stays one class.
    """

    def __init__(self, mix: Floats, impression: Impression | None = None) -> None:
        self._x = BANDS.forward(mix[:FIRST_MICS])
        energy = power(self._x).sum(axis=2)
        self._x /= np.sqrt(energy + np.float32(1e-12))[:, :, None, None]
        self._unwhitened = self._x.copy()
        whiten(self._x, 1e-3)
        self._energy = energy = smooth(energy)
        before = np.concatenate([energy[:, :1], energy[:, :-1]], axis=1)
        background = np.quantile(energy[:, :: 1 + energy.shape[1] // 200], 0.1, axis=1, keepdims=True)
        rise = energy / (2 * before + 4 * background + np.float32(1e-6))
        self._weights: Floats = (1 - 1 / (1 + np.minimum(rise, 1e3) ** 2)).astype(np.float32)
        self._timbres = impression.timbres if impression else np.zeros((energy.shape[1], 1), np.float32)
        if impression:
            favoured = self._weights * (impression.spoken + np.float32(impression.doubt))
            self._weights = favoured * (self._weights.sum() / (favoured.sum() + np.float32(1e-9)))
        self._likelihoods = np.empty_like(self._weights)
        self.frames = self._x.shape[1]

    @functools.cached_property
    def levels(self) -> Floats:
        """Each point's log power, against its bin's mean."""
        usual = self._energy.mean(axis=1, keepdims=True) + np.float32(1e-12)
        return np.asarray(np.log(self._energy / usual + np.float32(1e-4)))

    def start(self, activity: Floats) -> Classes:
        """Classes shaped after a given activity. Where it covers only the first frames, the rest are ignored."""
        weights, known = self._weights.copy(), len(activity)
        weights[:, known:] = 0
        activity = np.pad(activity, ((0, self.frames - known), (0, 0)))
        shapes = identities(self._x, activity.shape[1])
        for _ in range(2):
            self._round(activity, shapes, weights=weights)
        return Classes(activity, shapes, 0)

    def improve(self, classes: Classes, rounds: int, *, reshape: bool = True) -> Classes:
        """Run `rounds` of expectation and maximisation, on the activity alone unless `reshape`."""
        activity, shapes = classes.activity, classes.shapes.copy()
        for _ in range(rounds):
            activity = self._round(activity, shapes if reshape else shapes.copy())[0] @ np.ones(WIDTH, np.float32)
        fit = np.vdot(np.log(self._likelihoods), self._weights) / (self._weights.sum() + 1e-9)
        return Classes(activity, shapes, float(fit))

    def merges(self, count: int) -> Iterator[Classes]:
        """Yield `count` classes, then one fewer, and so on down to one."""
        classes = self.improve(self.start(5 * sort_by_direction(self._map(count - 1), count)), 16)
        yield classes
        while len(classes) > 1:
            classes = self._merge_two(classes)
            yield classes

    def _merge_two(self, classes: Classes) -> Classes:
        mass, pairs = classes.activity.sum(axis=0) + 1e-9, list(itertools.combinations(range(len(classes)), 2))
        price = (1 - self.traits(classes)[0]) / (1 / mass + 1 / mass[:, None])  # as in Ward's method
        trials = (
            self.improve(classes.merged(*pair), 3) for pair in sorted(pairs, key=price.__getitem__)[:MERGES_TRIED]
        )
        best = max(trials, key=lambda trial: trial.fit)
        if classes.fit - best.fit > DEAR:
            # One person in two places fits one class worse than two people may, so only the voice can tell.
            moved = self.resemblance(classes) * (classes.together(ERA_FRAMES) < APART)
            pair = max(pairs, key=moved.__getitem__)
            if moved[pair] > SAME_VOICE:
                activity = classes.merged(*pair).activity
                return replace(self.improve(self.start(activity), 1), activity=activity)
        return self.improve(best, 3)

    def traits(self, classes: Classes, *maps: Floats) -> tuple[Floats, ...]:
        """How alike each two classes' directions are, from -1 to 1; how sharp each one's onsets; its mean of `maps`."""
        shares = self._round(classes.activity, classes.shapes.copy(), len(self._x))
        mass = np.einsum("stnl->snl", shares)
        eye = np.eye(classes.shapes.shape[2], dtype=np.float32)[..., None]
        traces = np.trace(classes.shapes, axis1=2, axis2=3)[:, :, None, None] + 1e-20
        leaning = (classes.shapes / traces - eye / len(eye)) * np.sqrt((2 - eye) * mass[:, :, None, None])
        leaning = unit(leaning.swapaxes(0, 1).reshape(len(classes), -1))
        sums = (np.einsum("stnl,stl->n", shares, values) for values in (self._weights, *maps))
        return leaning @ leaning.T, *(total / (mass.sum(axis=(0, 2)) + 1e-9) + 1e-9 for total in sums)

    def resemblance(self, classes: Classes) -> Floats:
        """How alike each two classes sound, from -1 to 1."""
        return cosines(classes.led.T @ self._timbres)

    def bearings(self, activity: Floats, first: int = 0) -> Floats:
        """Each class's mean phase differences, as a vector, for an activity that starts at frame `first`.

        Echoes cancel in it, so it is short for a class of echo, and the angle between two compares the direct paths.
        """
        frames, weights = slice(first, first + len(activity)), activity * proportions(activity) ** 4
        x = self._unwhitened[:, frames, 0] + 1j * self._unwhitened[:, frames, 1]
        cross = x[:, :, 1:] * (x[:, :, :1].conj() * self._weights[:, frames, None])
        means = np.tensordot(weights, cross, (0, 1)).reshape(weights.shape[1], -1).view(np.float32)
        bearings: Floats = means / (self._weights[:, frames].sum(axis=(0, 2)) @ weights + np.float32(1e-12))[:, None]
        return bearings

    def _map(self, dimensions: int) -> Floats:
        """A point per frame, such that frames which agree on their directions lie the same way from the origin.

        These are the leading eigenvectors of the frames' spatial correlation (Laufer-Goldshtein, Talmon and Gannot,
        2018), found by subspace iteration. A frame's correlation with itself is mostly noise, and is left out.
        """
        real, imaginary = self._x.transpose(2, 3, 1, 0, 4).reshape(2, self._x.shape[3], self.frames, -1)
        weights = self._weights.swapaxes(0, 1).reshape(self.frames, -1)
        scale = weights / (np.sum(real**2 + imaginary**2, axis=0) + np.float32(1e-12))
        usual = weights / (weights.sum(axis=0) + np.float32(1e-9))
        features: Floats = np.empty((self.frames, len(real), len(real), weights.shape[1]), np.float32)
        for i, j in np.ndindex(features.shape[1:3]):
            part = (
                real[i] * real[j] + imaginary[i] * imaginary[j]
                if i <= j
                else real[i] * imaginary[j] - real[j] * imaginary[i]
            )
            part *= scale if i == j else scale * np.float32(2**0.5)
            features[:, i, j] = part - usual * part.sum(axis=0)
        features = features.reshape(self.frames, -1)
        own = np.einsum("td,td->t", features, features)[:, None]
        image = np.random.default_rng(0).standard_normal((self.frames, 2 * dimensions + 4), np.float32)
        for _ in range(8):
            basis = np.linalg.qr(image)[0]
            image = features @ (features.T @ basis) - own * basis
        values, vectors = np.linalg.eigh(basis.T @ image)
        points: Floats = (basis @ vectors * np.sqrt(np.abs(values)))[:, -dimensions:]
        return points

    def _round(self, activity: Floats, shapes: Floats, blocks: int = 1, weights: Floats | None = None) -> Floats:
        weights = self._weights if weights is None else weights
        priors = np.repeat(proportions(activity, 0.1)[None, ..., None], WIDTH, axis=-1)
        shares = np.zeros((blocks, *priors.shape[1:]), np.float32)
        cluster(self._x, weights, priors, shapes, shares, self._likelihoods, 1e-2, size_of(self._x))
        return shares


def sort_by_direction(points: Floats, count: int) -> Floats:
    """Spherical k-means, as how far each point lies along the centre of its own class, from 0 to 1."""
    rng, lengths = np.random.default_rng(0), np.linalg.norm(points, axis=1).astype(np.float64) + 1e-12
    units, trials = points / lengths[:, None], []
    for _ in range(8):
        centres = np.zeros((0, points.shape[1]))
        for _ in range(count):
            chance = lengths * (1.001 - (units @ centres.T).max(axis=1, initial=0)) ** 2
            centres = np.vstack([centres, units[rng.choice(len(units), p=chance / chance.sum())]])
        for _ in range(8):
            owned = np.eye(count)[(points @ centres.T).argmax(axis=1)]
            centres = owned.T @ points
            centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-12
        trials.append(owned * (points @ centres.T).clip(0))
    best = max(trials, key=np.sum)
    activity: Floats = np.minimum(best / (np.quantile(best, 0.98, axis=0) + 1e-9), 1).astype(np.float32)
    return activity


def unit(rows: Floats) -> Floats:
    """Each row at length 1."""
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-12)))


def cosines(rows: Floats) -> Floats:
    """Of the angle between each two rows."""
    return unit(rows) @ unit(rows).T


def proportions(activity: Floats, doubt: float = 1.0) -> Floats:
    """Each class's share of each frame. `doubt` onsets are added to all, so that a frame with few is shared evenly."""
    padded = activity + np.float32(doubt)
    shares: Floats = padded / (padded @ np.ones((padded.shape[1], 1), np.float32))
    return shares


def survey(mix: Floats, speakers: int, *, quick: bool) -> Floats:
    """The activity, (frames of `BANDS`, voices), of `speakers` voices. If `quick`, by their directions alone."""
    merges = Onsets(mix, None if quick else listen(mix[0], BANDS)).merges(speakers + SPARE_CLASSES)
    return next(each for each in merges if len(each) == speakers).activity
