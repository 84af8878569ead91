"""Compiled passes over a band's powers, (steps, frames, WIDTH). Neighbouring steps hold neighbouring bins.

`smoothed` is the error's power after `smooth`. Leakage is the share of the bleed's power that cancelling leaves.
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
LEVEL_RISE = 0.2  # per frame, of the way to a louder power, so that speech hardly lifts the floor
LEVEL_CAP = 4  # times the power, to which the level falls at once in a pause
MEMORY = 0.75  # per frame, of each bin's own leakage
USUAL_WEIGHT = 0.06  # of a frame
LOUDEST = 1.2  # the most power that cancelling may leave, over what it was given


@kernel
def smooth(power_: Floats, ring: float, out_: Floats) -> None:
    """Average over five bins and three frames, then let each frame ring on into the next by the factor `ring`."""
    power, out = lanes(power_), lanes(out_)
    steps, frames = power.shape
    for g in range(steps):
        a, b, c, d = max(g - 2, 0), max(g - 1, 0), min(g + 1, steps - 1), min(g + 2, steps - 1)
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
    steps, frames = power.shape
    levels = scratch(frames)
    for g in range(steps):
        held, floor = splat(1), splat(1 / TINY)
        for t in range(frames):
            if solid[t]:
                held = _smaller(held + LEVEL_RISE * (power[g, t] - held), LEVEL_CAP * power[g, t])
            levels[t] = held
        for step in range(3):  # the first sweep only finds where to start from
            for n in range(frames):
                t = n if step == 1 else frames - 1 - n
                if solid[t]:
                    floor = _smaller(floor * FLOOR_RISE + TINY, levels[t])
                out[g, t] = larger(out[g, t], FLOOR_BIAS * floor) if step == 2 else FLOOR_BIAS * floor


@kernel
def gain_sums(heard_: Floats, error_: Floats, weights_: Floats, gain: Floats, sums_: Floats) -> None:
    """The two sums whose ratio is each frame's least-squares gain for the bleed, `heard / gain - error`."""
    heard, error, weights, sums = lanes(heard_), lanes(error_), lanes(weights_), lanes(sums_)
    for g in range(len(weights)):
        for t in range(len(gain)):
            undo = splat(1 / gain[t])
            real, imag = heard[g, t, 0] * undo - error[g, t, 0], heard[g, t, 1] * undo - error[g, t, 1]
            weight = weights[g, t] * undo * undo
            sums[0, t] += weight * (real * heard[g, t, 0] + imag * heard[g, t, 1])
            sums[1, t] += weight * (real * real + imag * imag)


@kernel
def change_gain(heard_: Floats, error_: Floats, old: Floats, new: Floats, error_power_: Floats, bleed_: Floats) -> None:
    """Move `error` to the `new` gain, and give the power of what is left of `heard`, and that of the bleed."""
    heard, error, error_power, bleed = lanes(heard_), lanes(error_), lanes(error_power_), lanes(bleed_)
    for g in range(len(error_power)):
        for t in range(len(new)):
            change, gain, undo = splat(new[t] / old[t]), splat(new[t]), splat(1 / new[t])
            br, bi = heard[g, t, 0] * change - error[g, t, 0] * gain, heard[g, t, 1] * change - error[g, t, 1] * gain
            real, imag = heard[g, t, 0] - br, heard[g, t, 1] - bi
            error[g, t, 0], error[g, t, 1] = real * undo, imag * undo
            error_power[g, t], bleed[g, t] = real * real + imag * imag, br * br + bi * bi


@kernel
def frame_leakage(smoothed_: Floats, bleed_: Floats, noise_: Floats, sums_: Floats) -> None:
    """Two pairs of sums whose ratios give each frame's leakage, from the power that is left above the noise.

    The first is a plain mean. The second is a harmonic one, which the best-cancelled bins decide.
    """
    smoothed, bleed, noise, sums = lanes(smoothed_), lanes(bleed_), lanes(noise_), lanes(sums_)
    for g in range(len(smoothed)):
        for t in range(smoothed.shape[1]):
            weight = 1 / (bleed[g, t] + ABOVE_FLOOR * noise[g, t] + TINY)
            sums[0, t] += weight * larger(smoothed[g, t] - noise[g, t], 0)
            sums[1, t] += weight * bleed[g, t]
            quiet = bleed[g, t] / (bleed[g, t] + smoothed[g, t] + ABOVE_FLOOR * noise[g, t] + TINY)
            sums[2, t] += quiet
            sums[3, t] += quiet * bleed[g, t] / (smoothed[g, t] + TINY)


@kernel
def bin_leakage(smoothed_: Floats, bleed_: Floats, noise_: Floats, alone: Floats, usual: Floats, out_: Floats) -> None:
    """The leakage of each bin, over nearby frames in which the bleed is `alone`; `usual` where there are none."""
    smoothed, bleed, noise, out = lanes(smoothed_), lanes(bleed_), lanes(noise_), lanes(out_)
    steps, frames = smoothed.shape
    masses = scratch(frames)
    for g in range(steps):
        share, mass = splat(0), splat(0)
        for t in range(frames):
            weight = alone[t] / (bleed[g, t] + ABOVE_FLOOR * noise[g, t] + TINY)
            share = weight * larger(smoothed[g, t] - noise[g, t], 0) + USUAL_WEIGHT * usual[t] + MEMORY * share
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
    input_power_: Floats,
    smoothed_: Floats,
    residual_: Floats,
    noise_: Floats,
    voice_: Floats,
    sums_: Floats,
) -> None:
    """The owner's voice with neither residual nor noise, by a Wiener filter. Sums its power, and that of the rest."""
    error, input_power, smoothed, residual = lanes(error_), lanes(input_power_), lanes(smoothed_), lanes(residual_)
    noise, voice, sums = lanes(noise_), lanes(voice_), lanes(sums_)
    for g in range(len(smoothed)):
        for t in range(len(gain)):
            inverse, rest = 1 / (smoothed[g, t] + TINY), residual[g, t] + noise[g, t]
            mask = _smaller(larger(1 - rest * inverse, 0), root(LOUDEST * input_power[g, t] * inverse))
            voice[g, t, 0], voice[g, t, 1] = error[g, t, 0] * (mask * gain[t]), error[g, t, 1] * (mask * gain[t])
            sums[0, t] += smoothed[g, t] * mask * mask
            sums[1, t] += residual[g, t] + noise[g, t] * mask


@kernel
def suppress(
    heard_: Floats,
    error_: Floats,
    gain: Floats,
    input_power_: Floats,
    error_power_: Floats,
    smoothed_: Floats,
    residual_: Floats,
    noise_: Floats,
) -> None:
    """Turn `error` into all that should go. Its Wiener filter stops at the noise, so that the room tone holds still."""
    heard, error, input_power, error_power = lanes(heard_), lanes(error_), lanes(input_power_), lanes(error_power_)
    smoothed, residual, noise = lanes(smoothed_), lanes(residual_), lanes(noise_)
    for g in range(len(smoothed)):
        for t in range(len(gain)):
            inverse = 1 / (smoothed[g, t] + TINY)
            mask = larger(1 - 0.5 * residual[g, t] / (error_power[g, t] + TINY), root(noise[g, t] * inverse))
            mask = _smaller(mask, _smaller(root(2 * LOUDEST * input_power[g, t] * inverse), splat(1))) * gain[t]
            for part in range(2):
                error[g, t, part] = heard[g, t, part] - mask * error[g, t, part]


@kernel
def _smaller(first: Lanes, second: Lanes) -> Lanes:
    return -larger(-first, -second)
