"""The networks' layers. Those that remember keep their state in arrays that the caller owns."""

import numpy as np

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel
from unbabble.dsp.kernels.dense import NORM_FLOOR, NORMED, PLAIN, Layer, dense, inputs_of
from unbabble.dsp.kernels.lanes import WIDTH, Lanes, larger, rows_of_lanes, splat

TILE_ROWS = 96  # rows that pass through a block together, so that its hidden layer stays in cache
ONE = np.float32(1)


@kernel
def sigmoid(x: np.float32) -> np.float32:
    return ONE / (ONE + np.exp(-x))  # type: ignore[no-any-return]


@kernel
def norm(x: Floats) -> Floats:
    """Each row at unit RMS."""
    out = np.empty(x.shape, np.float32)
    for row in range(len(x)):
        power = np.float32(0)
        for k in range(x.shape[1]):
            power += x[row, k] * x[row, k]
        scale = ONE / np.sqrt(power / np.float32(x.shape[1]) + NORM_FLOOR)
        for k in range(x.shape[1]):
            out[row, k] = x[row, k] * scale
    return out


@kernel
def running_mean(x: Floats, state: Floats, constant: int, lookahead: bool) -> Floats:
    """Average (frames, width) over time, with weights that fall by e every `constant` frames.

    `state` is (width + 1,): the weighted sum of earlier frames, and the sum of their weights.
    """
    frames, width = x.shape
    decay = np.float32(np.exp(-1 / constant))
    least = np.float32(1e-25)  # a sum left to decay for minutes would reach the slow denormal numbers
    out, weights = np.empty((frames, width), np.float32), np.empty(frames, np.float32)
    for t in range(frames):
        for k in range(width):
            out[t, k] = state[k] = decay * state[k] + x[t, k] + least
        weights[t] = state[width] = decay * state[width] + ONE
    ahead, weight_ahead = np.zeros(width, np.float32), np.float32(0)
    decay *= np.float32(lookahead)
    for t in range(frames - 1, -1, -1):
        scale = ONE / (weights[t] + weight_ahead)
        for k in range(width):
            out[t, k] = (out[t, k] + ahead[k]) * scale
            ahead[k] = decay * (ahead[k] + x[t, k] + least)
        weight_ahead = decay * (weight_ahead + ONE)
    return out


@kernel
def _add_taps(out: Lanes, to: int, taps: Lanes, x: Lanes, origin: int, bands: int) -> None:
    """Add one frame's part of a depthwise filter, (sides, width), to `bands` rows of `out`."""
    reach = len(taps) // 2
    for side in range(len(taps)):
        for k in range(x.shape[1]):
            tap = taps[side, k]
            for band in range(max(0, reach - side), min(bands, bands + reach - side)):
                out[np.uintp(to + band), k] += tap * x[np.uintp(origin + band + side - reach), k]


@kernel
def block(x: Floats, past: Floats, now: int, dilation: int, ahead: int, taps: Floats, up: Layer, down: Layer) -> None:
    """Add a depthwise filter and a gated layer to x, (frames * bands, width), in place.

    `past` is a ring (frames, bands, width) of earlier inputs, and `now` the number of frames before x.
    The filter reads each frame, the one `dilation` before it, and the one at the offset `ahead`.
    """
    ring, bands, width = past.shape
    frames, hidden, step = len(x) // bands, inputs_of(down) // WIDTH, max(1, TILE_ROWS // bands)
    rows, earlier, weights = rows_of_lanes(x), rows_of_lanes(past.reshape(-1, width)), rows_of_lanes(taps)
    for first in range(0, frames, step):
        count = min(step, frames - first)
        mixed = np.zeros((count * bands, width), np.float32)
        for t in range(first, first + count):
            for tap, at in enumerate((t, t - dilation, t + ahead)):
                if at < frames:
                    source, row = (rows, at * bands) if at >= first else (earlier, (now + at) % ring * bands)
                    _add_taps(rows_of_lanes(mixed), (t - first) * bands, weights[tap], source, row, bands)
        gated = dense(mixed, up, NORMED)
        gates = rows_of_lanes(gated)
        for row in range(len(gates)):
            for k in range(hidden):
                gates[row, k] = larger(gates[row, k], splat(0.0)) * gates[row, np.uintp(hidden + k)]
        change = dense(gated, down, PLAIN)
        for t in range(count):
            slot = (now + first + t) % ring * bands
            for band in range(bands):
                to, kept, own = np.uintp((first + t) * bands + band), np.uintp(slot + band), np.uintp(t * bands + band)
                for k in range(rows.shape[1]):
                    earlier[kept, k] = rows[to, k]
                    rows[to, k] += rows_of_lanes(change)[own, k]


@kernel
def memory(x: Floats, state: Floats, constant: int, lookahead: bool, up: Layer, down: Layer) -> Floats:
    """Add to each frame a running average of the frames that a gate picks."""
    picked, width = dense(x, up, NORMED), inputs_of(down)
    for t in range(len(x)):
        for k in range(width):
            gate = sigmoid(max(picked[t, k], np.float32(-30)))
            picked[t, k], picked[t, width + k] = gate * picked[t, width + k], gate
    means = running_mean(picked, state, constant, lookahead)
    for t in range(len(x)):
        for k in range(width):
            means[t, k] /= means[t, width + k] + np.float32(0.01)
    out = dense(means, down, PLAIN)
    for t in range(len(x)):
        for k in range(x.shape[1]):
            out[t, k] += x[t, k]
    return out


@kernel
def softmax(x: Floats, width: int) -> Floats:
    """Of the first `width` columns of each row."""
    out = np.empty((len(x), width), np.float32)
    for row in range(len(x)):
        peak, total = x[row, 0], np.float32(0)
        for k in range(width):
            peak = max(peak, x[row, k])
        for k in range(width):
            out[row, k] = np.exp(max(x[row, k] - peak, np.float32(-30)))
            total += out[row, k]
        for k in range(width):
            out[row, k] /= total
    return out


@kernel
def guide(x: Floats, pick: Layer, table: Floats) -> Floats:
    """Scale and shift each frame by the rows of a voice's table, (slots, 2 * width), that it picks."""
    shares, width = softmax(dense(x, pick, NORMED), len(table)), x.shape[1]
    out = x.copy()
    for t in range(len(x)):
        for slot in range(len(table)):
            share, scale, shift = shares[t, slot], table[slot, :width], table[slot, width:]
            for k in range(width):
                out[t, k] += share * (x[t, k] * scale[k] + shift[k])
    return out
