"""The bleed in one band: each track is predicted from the others' voices, which grow cleaner round by round."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from unbabble.bleed.channel import Channel
from unbabble.bleed.filters import CHUNK, LEAD, PAUSE, Indices, put_back, refit
from unbabble.bleed.talkers import Flags, Talk, delayed
from unbabble.dsp.arrays import Floats, Spectra
from unbabble.dsp.kernels.lanes import WIDTH
from unbabble.dsp.kernels.packed import pack, unpack

# By a band's first bin, at 4 Hz each. Rooms ring for 0.7 s in the bass; the treble rings less and holds little power.
TAPS = ((0, 512, 2048), (11, 7, 5))
ROUNDS = ((512, 2048, 4096), (4, 2, 1))
ENOUGH = 4  # frames of one voice from which to judge how loud its bleed is
PLENTY = 40  # and from which to learn its path
PROCESS_NOISE = 0.035  # how far a path moves in a chunk, in its prior variances, where nothing could be cancelled
OVERSTATED = 3  # the factor on the bleed that levels alone predict, to be safe before any filter is known
TAP_DECAY = 0.5  # of a tap's prior variance per frame from the direct sound: 3 dB in 64 ms, as in a live room
LEAST_SCALE = 0.02  # of the prior's variance, so that even a single remark moves the filter a little
KNOWN_SCALE = 0.3  # of the same, where the last window has left a filter to start from
LEAKAGE_POWER = np.float32(1.3)  # over 1, so that a path that cancels well is held nearly still
GUESSED_COUPLING = 0.1  # of the level difference that tells two talkers apart: bleed lies well under that line
COUPLING_QUANTILE = 0.3  # under the median, as the owner's speech only raises the ratio of the levels
LOUD = 0.01  # of a voice's highest level, from which a frame teaches a path
LOOP_GAIN = (0.005, 0.1)  # the most power that returns by two paths: with no loud frames, and added with many
MANY = 100  # loud frames
LEAST_BLEED = 0.03  # of the expected bleed, below which no frame's error is believed in the first round


class Path:
    """How one person's voice reaches one microphone."""

    def __init__(self, steps: int, taps: int, lag: int) -> None:
        self.lag = lag  # frames before the filter begins: the delay of a call
        self.coupling = 0.0  # the bleed's power over the voice's
        self._prior = np.zeros((steps, 2, taps, WIDTH), np.float32)  # the filter that the last window ended on
        self._variance_scale = 1.0  # the factor on the prior's variance
        self._decay = (2 * TAP_DECAY ** np.abs(np.arange(taps) - LEAD)).astype(np.float32)
        self._fitted: tuple[Floats, Indices, Floats] | None = None  # bleed, its frames, and filters

    def rescale(self, factor: float) -> None:
        """Enter a new window, whose units are `factor` times the last one's."""
        self.coupling *= factor**2
        self._prior *= np.float32(factor)

    def expect(self, frames: int) -> None:
        """Hold the filter close to its prior if the voice has few loud `frames`: it would fit the owner instead."""
        self._variance_scale = min(max((frames / PLENTY) ** 2, LEAST_SCALE), 1) * (
            KNOWN_SCALE if self._prior.any() else 1
        )

    def fit(self, voice: Floats, frames: Indices, channel: Channel, weights: Floats) -> None:
        """Replace this path's part of the channel's bleed."""
        if self._fitted:
            put_back(*self._fitted[:2], channel.error)
            self._fitted = None
        if not len(frames):
            return
        steps, _, taps, _ = self._prior.shape
        edges = _chunk_edges(frames)
        chunks = len(edges) - 1
        # Where cancelling went badly the path is changing, so the filter may move faster.
        before, after = (channel.leakage.take(frames.take(edges[1:] + k, mode="clip"), axis=1) for k in (-1, 0))
        pauses = np.diff(frames, append=frames[-1])[edges[1:] - 1, None].astype(np.float32)
        unsteady = np.maximum(before, after) ** LEAKAGE_POWER
        process_noise = PROCESS_NOISE / self._variance_scale * (1 + pauses / CHUNK) * unsteady
        variance = np.float32(self.coupling * self._variance_scale) * self._decay + np.float32(1e-12)
        filters = np.empty((steps, chunks, 2, taps, WIDTH), np.float32)
        bleed = np.empty((steps, len(frames), 2, WIDTH), np.float32)
        work = np.empty((2, chunks, taps + 2, taps, WIDTH), np.float32)
        refit(voice, channel.error, weights, frames, edges, process_noise, variance, self._prior, filters, bleed, work)
        self._fitted = bleed, frames, filters

    def remember(self) -> None:
        if self._fitted:
            self._prior, self._fitted = self._fitted[2][:, -1].copy(), None


class Band:
    """Some bins of every channel. `owners` names each channel's person, and `voices` each person's channel."""

    def __init__(self, bins: slice, owners: Sequence[int], voices: Sequence[int], lags: Indices) -> None:
        self.bins, self.owners, self.voices, self.lags = bins, owners, voices, lags
        self.margin = int(np.abs(lags).max())  # silent frames at both ends, so that no delayed voice wraps round
        self.taps, self.rounds = (round(np.interp(bins.start, *table)) for table in (TAPS, ROUNDS))
        self.steps = (bins.stop - bins.start) // WIDTH
        self.paths: list[dict[int, Path]] = [{} for _ in owners]  # by channel, then by the person who leaks in
        self.scales = [1.0] * len(owners)  # each channel's RMS, by which it is divided

    def keep_bleed(self, spectra: Sequence[Spectra], talk: Talk) -> None:
        """Overwrite this band of each channel's (frames, bins) with its bleed."""
        first = self.taps + self.margin
        talker = np.pad(talk.talker, (first, LEAD + self.margin), constant_values=-1)
        channels, old = [], list(self.scales)
        for c, owner in enumerate(self.owners):
            heard = np.zeros((self.steps, len(talker), 2, WIDTH), np.float32)
            pack(spectra[c][None], heard[:, :, :, None], self.bins.start, first)
            self.scales[c] = float(np.sqrt(np.vdot(heard, heard) / heard.size)) or old[c]
            heard *= np.float32(1 / self.scales[c])
            channels.append(Channel(heard, talker == owner))

        talks = [(talker == j) & channels[c].active for j, c in enumerate(self.voices)]
        for c, j, path in self._every_path():
            path.rescale(old[c] / self.scales[c] * self.scales[self.voices[j]] / old[self.voices[j]])
        self._estimate_couplings(channels, talks, talk)
        self._cancel(channels, talks)
        for c, channel in enumerate(channels):
            unwanted = channel.unwanted() if self.paths[c] else np.zeros_like(channel.heard)
            unwanted *= np.float32(self.scales[c])
            unpack(unwanted[:, :, :, None], spectra[c][None], self.bins.start, first)
        for _, _, path in self._every_path():
            path.remember()

    def _estimate_couplings(self, channels: list[Channel], talks: list[Flags], talk: Talk) -> None:
        """Open a path for each voice that is heard, and bound its filter by how loud its bleed is."""
        for c, owner in enumerate(self.owners):
            for j in np.flatnonzero(talk.hears[owner]).tolist():
                path, v = self.paths[c].setdefault(j, Path(self.steps, self.taps, self.lags[owner, j])), self.voices[j]
                line = 10 ** (float(talk.lines[owner, j]) / 10) * (self.scales[v] / self.scales[c]) ** 2
                path.coupling = (
                    _coupling(channels[v], channels[c], talks[j], path.lag) or path.coupling or GUESSED_COUPLING * line
                )
        # Sound that leaks there and back comes home far weaker, whatever the gains. Someone who seldom talks alone
        # seems to leak too much, and a filter that strong could cancel the owner with the owner's own bleed.
        levels = [channels[v].level[talks[j]] for j, v in enumerate(self.voices)]
        loud = [int(np.sum(level > LOUD * level.max(initial=0))) for level in levels]
        for c, j, path in self._every_path():
            path.expect(loud[j])
            back = self.paths[self.voices[j]].get(self.owners[c])
            if back and back.coupling and loud[j] < loud[self.owners[c]]:
                loop_gain = LOOP_GAIN[0] + LOOP_GAIN[1] * min(1, loud[j] / MANY) ** 2
                path.coupling = min(path.coupling, loop_gain / back.coupling)

    def _cancel(self, channels: list[Channel], talks: list[Flags]) -> None:
        voices = [np.empty_like(channels[c].heard) for c in self.voices]
        active = []
        for j, c in enumerate(self.voices):
            for i, path in self.paths[c].items():
                source = delayed(channels[self.voices[i]].input_power, path.lag, axis=1)
                channels[c].residual += np.float32(OVERSTATED * path.coupling) * source
            active.append(channels[c].isolate(voices[j]) | talks[j])
        for turn in range(self.rounds):
            for c, (channel, paths) in enumerate(zip(channels, self.paths, strict=True)):
                if not paths:
                    continue
                least = np.zeros_like(channel.level)
                if turn == 0:  # a frame that lacks its bleed, as when a recorder has stopped, must not outweigh all
                    for j, path in paths.items():
                        least += (
                            LEAST_BLEED * path.coupling * delayed(talks[j] * channels[self.voices[j]].level, path.lag)
                        )
                weights = channel.weights(least)
                for j, path in paths.items():
                    reached = np.convolve(active[j], np.ones(self.taps))[LEAD:][: len(least)] if turn else active[j]
                    frames = np.flatnonzero(delayed(reached, path.lag) * channel.present)
                    path.fit(delayed(voices[j], path.lag, axis=1), frames, channel, weights)
                channel.assess(weights)
                if turn == 0:
                    channel.find_noise()
                if c in self.voices:
                    active[self.owners[c]] = channel.isolate(voices[self.owners[c]])

    def _every_path(self) -> Iterator[tuple[int, int, Path]]:
        return ((c, j, path) for c, paths in enumerate(self.paths) for j, path in paths.items())


def _coupling(source: Channel, target: Channel, talks: Flags, lag: int) -> float:
    """The ratio of their powers while the source talks loudly, or 0 if it hardly does."""
    usable = talks & delayed(target.present, -lag)
    own, leaked = source.level[usable], delayed(target.level, -lag)[usable]
    if len(own) < ENOUGH:
        return 0.0
    # Sorted by hand, since NumPy's median and quantile would hold the other threads up for ten times as long.
    ratios = np.sort((leaked / own)[own.argsort()[len(own) // 2 :]])
    return 1e-6 + float(np.interp(COUPLING_QUANTILE * (len(ratios) - 1), np.arange(len(ratios)), ratios))


def _chunk_edges(frames: Indices) -> Indices:
    """Cut `frames` into near-equal chunks that never span a pause."""
    runs = [0, *(np.flatnonzero(np.diff(frames) > PAUSE) + 1).tolist(), len(frames)]
    edges = [0]
    for start, stop in itertools.pairwise(runs):
        count = -(-(stop - start) // CHUNK)
        edges += [start + (stop - start) * (n + 1) // count for n in range(count)]
    return np.array(edges)
