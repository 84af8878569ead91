"""The mixing matrix of an instantaneous mixture, and the test for one.

A mixing desk gives each voice one real gain per channel, at every frequency. Speech is sparse, so many small patches
of the spectrogram hold one voice alone, and point exactly along its gains.
"""

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.stft import Stft
from unbabble.separation.microphones import Doubles, Microphones

STFT = Stft.hann(1024, 512)
BINS = slice(4, 388)  # 60 Hz to 6 kHz
PATCH = 4  # bins
FLOOR = 1e-5  # of the strongest axis' power; a weaker one is taken for rounding noise
LEAST_PHASE = 1e-4  # a smaller mean product, however sure, does a matrix no harm; microphones 3 cm apart give 1e-3
SYLLABLE = 4096  # samples, over which a chance difference of phase may last
DOUBTFUL, LIKELY, SURE = 1.0, 3.0, 4.0  # standard deviations. The methods for rooms suit a desk too, so they get ties
FEW_FRAMES, ALL_FRAMES = 80, 1000  # a matrix that can be inverted needs few, and a peak needs many
BRIEF_SECONDS = 6  # so few syllables can hide a room by chance, and all their frames cost little
MAX_SPEAKERS = 8

# Inverting by one matrix
ROUNDS = 12  # the first half with a Laplacian model, which finds the voices, and the rest with one that is exact
QUIET_SHARE = 5  # one patch in so many is taken for background
MOST_SHARED_NOISE, MOST_OWN_NOISE = 2e-4, 0.02  # of an output's power; past these, a Wiener filter does better

# Finding peaks
OVER_NOISE = 16  # times its bin's quietest tenth, from which a patch is no steady noise
PUREST_SHARE = 14  # one patch in so many is used
NARROWEST, WIDEST = 1e-5, 0.02  # a peak's width as a squared sine: 0.2 to 8 degrees
SEEDS = 400  # directions from which a peak may be climbed
FOOT = 9  # of a peak, in its widths
STEEP = 0.45  # of the patches within its foot, the share that a true peak has within its width
LOWEST_PEAK = 0.04  # of the highest, for a voice to be counted


class Patches:
    """Whitened spectra of up to `frames` frames, spread over a recording."""

    def __init__(self, mics: Microphones, frames: int) -> None:
        samples, self._starts = mics.frames(STFT.size, frames)
        spectra = STFT.transform(samples)[..., BINS].view(np.float32)
        flat = spectra.reshape(mics.channels, -1)
        strengths, axes = np.linalg.eigh(np.vecdot(flat[:, None], flat).astype(np.float64) / flat.shape[1])
        floor = FLOOR * strengths[-1] + 1e-20
        self.rank = int(np.sum(strengths > floor))
        self._whitener: Doubles = (axes / np.sqrt(np.abs(strengths) + floor)).T[::-1]
        self._points = (self._whitener.astype(np.float32) @ flat).reshape(spectra.shape)
        patches = np.ascontiguousarray(self._points.reshape(mics.channels, -1, 2 * PATCH).swapaxes(1, 2))
        self._covariances: Floats = np.einsum("ikn,jkn->ijn", patches, patches)  # (mics, mics, patches)
        self._powers: Floats = np.trace(self._covariances) + np.float32(1e-9)

    def powers(self, rows: Floats) -> Floats:
        """Of each patch, in each of these mixes of the channels."""
        whitened = rows @ np.linalg.inv(self._whitener)
        products = (whitened[:, :, None] * whitened[:, None]).reshape(len(rows), -1).astype(np.float32)
        return np.asarray(products @ self._covariances.reshape(products.shape[1], -1))

    def phase_evidence(self) -> float:
        """How surely the bins have lasting phase differences between channels, in standard deviations.

        Voices that overlap give some by chance. Multiplying the means of two halves of the frames cancels those.
        The halves alternate faster than people take turns, so that each holds every voice.
        """
        real, imaginary = self._points[..., ::2].copy(), self._points[..., 1::2].copy()
        real /= np.einsum("itf,itf->tf", real, real) + np.einsum("itf,itf->tf", imaginary, imaginary) + np.float32(1e-4)
        syllables = self._starts // min(SYLLABLE, 1 + self._starts[-1] // 4)
        half = np.cumsum(np.diff(syllables, prepend=-1) > 0) % 2 == 0
        sums = [np.einsum("itf,jtf->ijf", real[:, part], imaginary[:, part]) for part in (half, ~half)]
        first, second = (total - total.swapaxes(0, 1) for total in sums)
        phases = np.sum(first * second, axis=(0, 1), dtype=np.float64) / (len(half) / 2) ** 2
        return float(phases.sum() / (np.linalg.norm(phases) + LEAST_PHASE * np.size(phases) / SURE))

    def masked(self, audio: Floats, mixing: Doubles) -> Floats:
        """Rough voices of (channels, samples): each point goes to the direction that it lies nearest."""
        columns = self._whitener @ mixing
        rows = (columns / np.linalg.norm(columns, axis=0)).T @ self._whitener
        spectra = STFT.forward(rows.astype(np.float32) @ audio)
        sizes = np.abs(spectra)
        return STFT.inverse(spectra * (sizes == sizes.max(axis=0)), audio.shape[1])

    def independent_axes(self, count: int) -> tuple[Doubles, Doubles] | None:
        """Mixing columns and demixing rows of the `count` chief voices, or None where they would amplify noise.

        This is iterative projection (Ono, 2011). Weighting a patch by the inverse of an output's power lets the
        patches in which that voice is silent decide, which is far more exact than any moment.
        """
        mics = len(self._covariances)
        products, eye, rows = self._covariances.reshape(mics * mics, -1), np.eye(mics), np.eye(mics)
        least = np.float32(3e-7) * self._powers + np.float32(1e-7)
        for iteration in range(ROUNDS):
            powers = np.abs((rows[:, :, None] * rows[:, None]).reshape(mics, -1).astype(np.float32) @ products) + least
            weights = 1 / (np.sqrt(powers) if iteration < ROUNDS // 2 else powers)
            for k, weighted in enumerate((weights @ products.T).reshape(mics, mics, mics).astype(np.float64)):
                row = np.linalg.solve(rows @ (weighted + (1e-6 * weighted.trace() + 1e-20) * eye), eye[k])
                rows[k] = row / np.linalg.norm(row)
        mixing, usual = np.linalg.inv(rows @ self._whitener), powers.mean(axis=1)
        above_noise = usual * (1 - np.sqrt(powers).mean(axis=1) ** 2 / usual) ** 2
        chief = np.argsort(-above_noise * np.sum(mixing**2, axis=0))[:count]
        # A voice's own background stays on its output. Noise added after the mixing is shared among them.
        few = len(self._powers) // QUIET_SHARE
        quiet = np.argpartition(self._powers, few)[:few]
        noise = rows[chief] @ self._covariances[..., quiet].mean(axis=2) @ rows[chief].T
        shared = np.triu(noise, 1) / np.sqrt(np.outer(usual[chief], usual[chief]))
        if np.abs(shared).max() > MOST_SHARED_NOISE or np.any(noise.diagonal() > MOST_OWN_NOISE * usual[chief]):
            return None
        return mixing[:, chief].astype(np.float64), rows[chief] @ self._whitener

    def peaks(self, count: int | None) -> Doubles:
        """The mixing columns of `count` voices, or of all that stand out: where the purest patches crowd."""
        normalised = self._covariances / self._powers
        impurity = (1 - np.einsum("ijn,ijn->n", normalised, normalised)).clip(0) / 2 + np.float32(1e-6) / self._powers
        per_bin = self._powers.reshape(self._points.shape[1], -1)
        faint = (per_bin < OVER_NOISE * np.quantile(per_bin, 0.1, axis=0)).ravel()  # steady noise has a direction too
        purest = np.argsort(impurity + faint)[: max(64, min(len(faint) // PUREST_SHARE, int(np.sum(~faint))))]
        directions, impurity = (
            np.linalg.eigh(normalised[..., purest].T.astype(np.float64))[1][..., -1],
            impurity[purest],
        )
        width = np.clip(2 * np.median(impurity) / PATCH, NARROWEST, WIDEST)
        seeds = directions[:: 1 + len(directions) // SEEDS]
        near = (1 - (seeds @ directions.T) ** 2 < width).astype(np.float32)
        free, peaks, heights = np.ones(len(directions), bool), [], []
        for _ in range(2 * MAX_SPEAKERS):
            peak = seeds[np.argmax(near @ free.astype(np.float32))]
            for _ in range(8):  # mean shift
                along = directions @ peak
                weights = free / (1 + 4 * (1 - along**2) / width) ** 2 / (impurity + width / 30)
                peak = (weights * along) @ directions + 1e-9 * peak
                peak /= np.linalg.norm(peak)
            distance = (1 - (directions @ peak) ** 2) / width
            shoulder = np.sum(distance < 1) < np.sum(distance < FOOT) * STEEP  # of a higher peak
            peaks.append(peak)
            heights.append(np.sum(free & (distance < 1)) * (0.01 if shoulder else 1))
            free &= distance > FOOT
        count = count or int(np.clip(np.sum(np.array(heights) > LOWEST_PEAK * max(heights)), 1, MAX_SPEAKERS))
        return np.linalg.solve(self._whitener, np.array(peaks)[np.argsort(heights)[::-1][:count]].T)


def is_instantaneous(mics: Microphones, few: Patches) -> bool:
    """Whether the voices were mixed by a matrix. `few` patches usually settle it.

    A matrix gives evidence near 0. Where it is far below, the two halves held voices from opposite sides of a room.
    """
    evidence = abs(few.phase_evidence())
    if evidence < DOUBTFUL and mics.samples > BRIEF_SECONDS * mics.rate:
        return True
    return evidence < SURE and abs(Patches(mics, ALL_FRAMES).phase_evidence()) < LIKELY
