"""Compiled passes over a band's powers, (groups, frames, WIDTH). Neighbouring groups hold neighbouring bins.

A kernel that sums over bins adds to `sums`, (any, frames, WIDTH), and leaves the last axis to its caller.
"""

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel
from unbabble.dsp.kernels.lanes import Lanes, lanes, larger, root, scratch, splat

TINY = 1e-12  # each band is scaled to a mean power of 1
FLOOR_BIAS = 2.3  # the mean of steady noise over the least of its smoothed power
FLOOR_RISE = 1.004  # per frame: 0.3 dB a second
ABOVE_FLOOR = 30  # bleed tells how well it was cancelled only where it stands this far above the noise
MEMORY = 0.75  # per frame, of each bin's own residual share
USUAL_WEIGHT = 0.06  # of a frame
LOUDEST = 1.2  # the most power that cancelling may leave, over what it was given


@kernel
def blur(power_: Floats, ring: float, out_: Floats) -> None:
    """Average over five bins and three frames, then let each frame ring on into the next by the factor `ring`."""
    power, out = lanes(power_), lanes(out_)
    groups, frames = power.shape
    for g in range(groups):
        a, b, c, d = max(g - 2, 0), max(g - 1, 0), min(g + 1, groups - 1), min(g + 2, groups - 1)
        before, now, held = splat(0), splat(0), splat(0)
        for t in range(1, frames):
            after = (3 * power[g, t] + 2 * (power[b, t] + power[c, t]) + power[a, t] + power[d, t]) * (1 / 36)
            held = before + 2 * now + after + ring * held
            out[g, t - 1], before, now = held, now, after
        out[g, frames - 1] = before + 2 * now + ring * held


@kernel
def noise_floor(power_: Floats, solid: NDArray[np.bool_], out_: Floats) -> None:
    """The steady noise under `power`, from the `solid` frames. It follows a step up or down in the gain."""
    power, out = lanes(power_), lanes(out_)
    groups, frames = power.shape
    smooth = scratch(frames)
    for g in range(groups):
        held, floor = splat(1), splat(1 / TINY)
        for t in range(frames):
            if solid[t]:
                held = _smaller(held + 0.2 * (power[g, t] - held), 4 * power[g, t])  # rises slowly, falls fast
            smooth[t] = held
        for step in range(3):  # the first sweep only finds where to start from
            for n in range(frames):
                t = n if step == 1 else frames - 1 - n
                if solid[t]:
                    floor = _smaller(floor * FLOOR_RISE + TINY, smooth[t])
                out[g, t] = larger(out[g, t], FLOOR_BIAS * floor) if step == 2 else FLOOR_BIAS * floor


@kernel
def pull_on_gain(heard_: Floats, error_: Floats, weights_: Floats, gain: Floats, sums_: Floats) -> None:
    """The two sums whose ratio is each frame's least-squares gain for the bleed, `heard / gain - error`."""
    heard, error, weights, sums = lanes(heard_), lanes(error_), lanes(weights_), lanes(sums_)
    for g in range(len(weights)):
        for t in range(len(gain)):
            undo = splat(1 / gain[t])
            real, imag = heard[0, g, t] * undo - error[0, g, t], heard[1, g, t] * undo - error[1, g, t]
            weight = weights[g, t] * undo * undo
            sums[0, t] += weight * (real * heard[0, g, t] + imag * heard[1, g, t])
            sums[1, t] += weight * (real * real + imag * imag)


@kernel
def change_gain(heard_: Floats, error_: Floats, old: Floats, new: Floats, left_: Floats, bleed_: Floats) -> None:
    """Move `error` to the `new` gain, and give the power of what is left of `heard`, and that of the bleed."""
    heard, error, left, bleed = lanes(heard_), lanes(error_), lanes(left_), lanes(bleed_)
    for g in range(len(left)):
        for t in range(len(new)):
            change, gain, undo = splat(new[t] / old[t]), splat(new[t]), splat(1 / new[t])
            br, bi = heard[0, g, t] * change - error[0, g, t] * gain, heard[1, g, t] * change - error[1, g, t] * gain
            real, imag = heard[0, g, t] - br, heard[1, g, t] - bi
            error[0, g, t], error[1, g, t] = real * undo, imag * undo
            left[g, t], bleed[g, t] = real * real + imag * imag, br * br + bi * bi


@kernel
def frame_shares(left_: Floats, bleed_: Floats, noise_: Floats, sums_: Floats) -> None:
    """Two pairs of sums whose ratios give each frame's power left above the noise, as a share of the bleed's.

    The first is a plain mean. The second is a harmonic one, which the best-cancelled bins decide.
    """
    left, bleed, noise, sums = lanes(left_), lanes(bleed_), lanes(noise_), lanes(sums_)
    for g in range(len(left)):
        for t in range(left.shape[1]):
            weight = 1 / (bleed[g, t] + ABOVE_FLOOR * noise[g, t] + TINY)
            sums[0, t] += weight * larger(left[g, t] - noise[g, t], 0)
            sums[1, t] += weight * bleed[g, t]
            quiet = bleed[g, t] / (bleed[g, t] + left[g, t] + ABOVE_FLOOR * noise[g, t] + TINY)
            sums[2, t] += quiet
            sums[3, t] += quiet * bleed[g, t] / (left[g, t] + TINY)


@kernel
def bin_shares(left_: Floats, bleed_: Floats, noise_: Floats, alone: Floats, usual: Floats, out_: Floats) -> None:
    """That share for each bin, over nearby frames in which the bleed is `alone`; `usual` where there are none."""
    left, bleed, noise, out = lanes(left_), lanes(bleed_), lanes(noise_), lanes(out_)
    groups, frames = left.shape
    masses = scratch(frames)
    for g in range(groups):
        share, mass = splat(0), splat(0)
        for t in range(frames):
            weight = alone[t] / (bleed[g, t] + ABOVE_FLOOR * noise[g, t] + TINY)
            share = weight * larger(left[g, t] - noise[g, t], 0) + USUAL_WEIGHT * usual[t] + MEMORY * share
            mass = weight * bleed[g, t] + USUAL_WEIGHT + MEMORY * mass
            out[g, t], masses[t] = share, mass
        share, mass = splat(0), splat(0)
        for t in range(frames - 1, -1, -1):
            share, mass = out[g, t] + MEMORY * share, masses[t] + MEMORY * mass
            out[g, t] = share / mass


@kernel
def isolate(
    error_: Floats,
    gain: Floats,
    given_: Floats,
    left_: Floats,
    residual_: Floats,
    noise_: Floats,
    voice_: Floats,
    sums_: Floats,
) -> None:
    """The owner's voice with neither residual nor noise, by a Wiener filter. Sums its power, and that of the rest."""
    error, given, left, residual = lanes(error_), lanes(given_), lanes(left_), lanes(residual_)
    noise, voice, sums = lanes(noise_), lanes(voice_), lanes(sums_)
    for g in range(len(left)):
        for t in range(len(gain)):
            inverse, rest = 1 / (left[g, t] + TINY), residual[g, t] + noise[g, t]
            mask = _smaller(larger(1 - rest * inverse, 0), root(LOUDEST * given[g, t] * inverse))
            voice[0, g, t], voice[1, g, t] = error[0, g, t] * (mask * gain[t]), error[1, g, t] * (mask * gain[t])
            sums[0, t] += left[g, t] * mask * mask
            sums[1, t] += residual[g, t] + noise[g, t] * mask


@kernel
def suppress(
    heard_: Floats,
    error_: Floats,
    gain: Floats,
    given_: Floats,
    sharp_: Floats,
    left_: Floats,
    residual_: Floats,
    noise_: Floats,
) -> None:
    """Turn `error` into all that should go. Its Wiener filter stops at the noise, so that the room tone holds still."""
    heard, error, given, sharp = lanes(heard_), lanes(error_), lanes(given_), lanes(sharp_)
    left, residual, noise = lanes(left_), lanes(residual_), lanes(noise_)
    for g in range(len(left)):
        for t in range(len(gain)):
            inverse = 1 / (left[g, t] + TINY)
            mask = larger(1 - 0.5 * residual[g, t] / (sharp[g, t] + TINY), root(noise[g, t] * inverse))
            mask = _smaller(mask, _smaller(root(2 * LOUDEST * given[g, t] * inverse), splat(1))) * gain[t]
            for part in range(2):
                error[part, g, t] = heard[part, g, t] - mask * error[part, g, t]


@kernel
def _smaller(first: Lanes, second: Lanes) -> Lanes:
    return -larger(-first, -second)
