"""From the lags between two tracks to a clock.

A lag is the clocks' difference plus the sound's travel, which changes with the talker. So drift is read from lags
that line up, and the offset lies midway between the lags of the two tracks' owners. Times are in seconds.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unbabble.sync.clock import Clock
from unbabble.sync.matching import PROBE, Match
from unbabble.sync.whitening import RATE, Whitened

Doubles = NDArray[np.float64]

MAX_DRIFT = 500e-6
SAME_PATH = 60e-6  # within which two lags count as one talker's
SAME_TALKER = 4.0  # decibels within which two level differences do
TRAVEL = 0.02  # 7 m of air: a lag, or a jump in one, that needs no second clock to explain it
AROUND = 80  # matches on each side from which a jump is measured


def fit_clock(matches: list[Match], track: Whitened, reference: Whitened, reference_clock: Clock) -> Clock:
    """The clock that explains a track's matches in a reference whose own clock is known."""
    position, lag, _, louder, _ = np.array(matches).T
    own = position / RATE
    lags = reference_clock.to_timeline((position + lag) / RATE) - own
    slope, certain = _slope(own, lags)
    lags -= slope * own
    dropouts = []
    for n, jump in _jumps(lags, louder):
        lags[n:] -= jump
        dropouts.append((_locate(matches[max(n - 2, 0) : n + 2], min(n, 2), jump, track, reference), jump))
    offset = _midway(lags, louder)
    if not certain and abs(offset + slope * own.mean()) < TRAVEL:
        return Clock(0.0, 0.0, True, tuple(dropouts))
    return Clock(offset, (1 / (1 + slope) - 1) * 1e6, True, tuple(dropouts))


def _slope(times: Doubles, lags: Doubles) -> tuple[float, bool]:
    """The slope on which most pairs of lags line up, and whether it is beyond what talkers who move could fake."""
    steps = np.unique(np.geomspace(1, len(times), 60).astype(int))
    apart = np.concatenate([times[step:] - times[:-step] for step in steps])
    moved = np.concatenate([lags[step:] - lags[:-step] for step in steps])
    near = apart < 90
    if near.sum() < 3:
        return 0.0, False
    grid = np.linspace(-MAX_DRIFT, MAX_DRIFT, 4001)
    # Each pair has a vote for the slopes that it fits, and more for those that it fits closely.
    slack = SAME_PATH * np.array([[1], [0.5], [0.25], [0.125]])
    low, high = (np.searchsorted(grid, (moved[near] + sign * slack) / apart[near]).ravel() for sign in (-1, 1))
    votes = np.cumsum(np.bincount(low, minlength=len(grid) + 1) - np.bincount(high, minlength=len(grid) + 1))
    slope = float(grid[votes[:-1].argmax()])

    def agreement(slope: float, tolerance: Doubles | float) -> Doubles:
        return np.asarray(1 / (1 + ((moved - slope * apart) / tolerance) ** 2) ** 2)

    # The reach grows as the slope gets good enough to pick out each talker's lags from further apart. Over
    # minutes people shift in their seats, so the tolerance grows too.
    tolerance = SAME_PATH / 2 * (1 + apart / 60)
    for reach in (90, 90, 90, 300, 300, 1000, 1000, np.inf, np.inf):
        weights = (apart < reach) * agreement(slope, tolerance)
        slope = float(np.sum(weights * apart * moved) / np.sum(weights * apart**2))
    support, without = (float(agreement(each, tolerance) @ apart / apart.sum()) for each in (slope, 0.0))
    shift = abs(slope) * apart.max()
    large = shift > 1e-3 or (shift > 0.3e-3 and abs(slope) > 10e-6)
    return slope, large and len(times) >= 8 and support > max(3 * without, 0.05)


def _jumps(lags: Doubles, louder: Doubles) -> list[tuple[int, float]]:
    """(first match after it, size) of each lasting jump that the same talkers' lags make."""
    steady = np.median(sliding_window_view(np.pad(lags, 3, "reflect"), 7), axis=1)
    jumps: list[tuple[int, float]] = []
    start = 0
    for n in range(1, len(lags) - 3):
        before, after = slice(max(start, n - AROUND), n), slice(n, n + AROUND)
        if abs(steady[n] - steady[n - 1]) < TRAVEL / 2 or n - start < 4:
            continue
        # Only what stays near each side's lag counts, as another jump may lie within reach.
        sides = np.outer(np.abs(lags[after] - steady[n]) < TRAVEL, np.abs(lags[before] - steady[n - 1]) < TRAVEL)
        alike = sides & (np.abs(louder[after, None] - louder[before]) < SAME_TALKER)
        if alike.sum() < 4:
            continue
        jump = _commonest((lags[after, None] - lags[before])[alike])
        returns = np.mean(np.abs(lags[after] - steady[n - 1]) < TRAVEL / 8) > 0.1  # an echo, not a dropout
        if abs(jump) > TRAVEL and not returns:
            jumps.append((n, jump))
            start = n
    return jumps


def _locate(matches: list[Match], after: int, jump: float, track: Whitened, reference: Whitened) -> float:
    """The moment, among some matches, from which the track fits the reference better with `jump` added to its lag."""
    block, slack = 256, round(TRAVEL * RATE / 2)
    start = max(round(matches[0].position) - PROBE // 2, 0)
    count = (round(matches[-1].position) + PROBE // 2 - start) // block
    sought = track.cut(start, count * block).reshape(count, block)
    fits = []
    for lag in (matches[after - 1].lag, matches[after].lag):
        heard = reference.cut(start + round(lag) - slack, count * block + 2 * slack)
        shifted = sliding_window_view(sliding_window_view(heard, block + 2 * slack)[::block], block, axis=1)
        scores = np.abs(np.einsum("bln,bn->bl", shifted, sought))
        fits.append(np.cumsum(np.r_[0, scores.max(axis=1) / (scores.mean(axis=1) + 1e-9) - 3.5]))
    extra = min(round(max(-jump, 0) * RATE / block), count)  # blocks that the reference lacks
    return (start + block * int(np.argmax(fits[0][: count + 1 - extra] - fits[1][extra:]))) / RATE


def _midway(lags: Doubles, louder: Doubles) -> float:
    """The middle between the usual lag where the track is at its loudest, and that where the reference is."""
    order, count = np.argsort(louder), max(3, len(lags) // 12)
    return (_commonest(lags[order[:count]]) + _commonest(lags[order[-count:]])) / 2


def _commonest(values: Doubles) -> float:
    """The median of the fullest cluster."""
    values = np.sort(values)
    ends = np.searchsorted(values, values + 10 * SAME_PATH)
    best = int((ends - np.arange(len(values))).argmax())
    return float(np.median(values[best : ends[best]]))
