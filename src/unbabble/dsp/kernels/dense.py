"""Dense layers on 8-bit weights and 16-bit inputs.

BLAS would need the weights as float32, four times the memory, and a live stream reads every weight for each frame.
Integers also multiply twice as fast as floats, as x86 processors take two products in one step.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats
from unbabble.dsp.kernels.compiled import kernel, target_features

# (panels, pairs of inputs + TAIL, 2 * PANEL). Each row holds, output by output, the weights of one pair.
Layer = NDArray[np.int8]
TAIL = 4  # rows at a panel's end: the bytes of its float32 scales, then of its biases

# A tile of ROWS by PANEL sums must fit in the processor's vector registers.
PANEL = 64 if "+avx512f" in target_features() else 16
ROWS = 6
CACHE_LINE = 64
MAX_INPUTS = 1024
PLAIN, NORMED = np.False_, np.True_  # not Python's, for which numba would compile `dense` once each
NORM_FLOOR = np.float32(1e-5)
INPUT_PEAK = np.float32(2**14)  # so that no sum of MAX_INPUTS products leaves 32 bits


def quantise(weights: Floats) -> tuple[NDArray[np.int8], Floats]:
    """(outputs, inputs) as 8-bit levels, and a scale for each output."""
    scale = (np.abs(weights).max(axis=1) / 127 + 1e-20).astype(np.float32)
    return np.round(weights / scale[:, None]).astype(np.int8), scale


def pack(levels: NDArray[np.int8], scale: Floats, bias: Floats) -> Layer:
    """Lay a layer out for `dense`, which returns its outputs followed by zeros up to a whole number of panels."""
    outputs, inputs = levels.shape
    if inputs % 2 or inputs > MAX_INPUTS:
        raise ValueError(f"a layer needs an even number of inputs up to {MAX_INPUTS}, not {inputs}")
    spare, pairs = -outputs % PANEL, inputs // 2
    shape = ((outputs + spare) // PANEL, pairs + TAIL, 2 * PANEL)
    memory = np.empty(np.prod(shape) + CACHE_LINE, np.int8)
    layer = memory[-memory.ctypes.data % CACHE_LINE :][: np.prod(shape)].reshape(shape)
    by_pair = np.pad(levels, ((0, spare), (0, 0))).view(np.int16)
    layer.view(np.int16)[:, :pairs] = by_pair.reshape(-1, PANEL, pairs).transpose(0, 2, 1)
    for first, values in ((pairs, scale), (pairs + 2, bias)):
        layer.view(np.float32)[:, first : first + 2] = np.pad(values, (0, spare)).reshape(-1, 2, PANEL // 2)
    return layer


@kernel
def inputs_of(layer: Layer) -> int:
    return 2 * (int(layer.shape[1]) - TAIL)


def _tile(rows: int) -> Any:
    """Code for `rows` rows of one panel's outputs, written in LLVM vectors because numba's loops spill the sums."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x, steps, layer, out = (context.make_array(signature.args[k])(context, builder, arguments[k]) for k in range(4))
        row, panel = arguments[4:]
        index, int32 = row.type, ir.IntType(32)
        floats, integers = ir.VectorType(ir.FloatType(), PANEL), ir.VectorType(int32, PANEL)
        levels, shorts, products = (ir.VectorType(ir.IntType(bits), 2 * PANEL) for bits in (8, 16, 32))

        def address(array: Any, first: Any, second: Any, kind: Any) -> Any:
            strides = cgutils.unpack_tuple(builder, array.strides)
            offset = builder.add(builder.mul(first, strides[0]), builder.mul(second, strides[1]))
            return builder.bitcast(
                builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [offset]), kind.as_pointer()
            )

        def spread(value: Any) -> Any:
            one = builder.insert_element(ir.VectorType(value.type, PANEL)(ir.Undefined), value, int32(0))
            return builder.shuffle_vector(one, one, integers(None))

        pairs = builder.sub(builder.extract_value(layer.shape, 1), index(TAIL))
        sums = [cgutils.alloca_once_value(builder, integers(None)) for _ in range(rows)]
        with cgutils.for_range(builder, pairs) as loop:
            weights = builder.sext(builder.load(address(layer, panel, loop.index, levels), align=1), products)
            for k, total in enumerate(sums):
                pair = builder.load(address(x, index(k), builder.mul(loop.index, index(2)), int32), align=2)
                both = builder.mul(builder.sext(builder.bitcast(spread(pair), shorts), products), weights)
                halves = (builder.shuffle_vector(both, both, integers(list(range(j, 2 * PANEL, 2)))) for j in (0, 1))
                builder.store(builder.add(builder.load(total), builder.add(*halves)), total)
        scale, bias = (
            builder.load(address(layer, panel, builder.add(pairs, index(k)), floats), align=1) for k in (0, 2)
        )
        for k, total in enumerate(sums):
            step = spread(builder.load(builder.gep(steps.data, [index(k)])))
            scaled = builder.fmul(builder.fmul(builder.sitofp(builder.load(total), floats), step), scale)
            target = address(out, builder.add(row, index(k)), builder.mul(panel, index(PANEL)), floats)
            builder.store(builder.fadd(scaled, bias), target, align=1)

    def tile(typing_context: Any, x: Any, steps: Any, layer: Any, out: Any, row: Any, panel: Any) -> Any:
        return types.void(x, steps, layer, out, types.intp, types.intp), generate

    return intrinsic(tile)


_many_rows, _one_row = _tile(ROWS), _tile(1)


@kernel
def dense(x: Floats, layer: Layer, normed: np.bool_) -> Floats:
    """The layer's outputs for each row of x, (rows, inputs), first brought to unit RMS if `normed`.

    Columns past the layer's inputs are ignored.
    """
    out, inputs = np.empty((len(x), len(layer) * PANEL), np.float32), inputs_of(layer)
    levels, steps, powers = np.empty((ROWS, inputs), np.int16), np.empty(ROWS, np.float32), np.empty(ROWS, np.float32)
    bits, peaks = x.view(np.int32), steps.view(np.int32)  # magnitudes sort as integers too, and those vectorise
    row = 0
    while row < len(x):
        count = ROWS if row + ROWS <= len(x) else 1
        for k in range(count):
            peak, power, at = np.int32(0), np.float32(0), np.uintp(row + k)
            for i in range(inputs):
                peak = max(peak, np.int32(bits[at, i] & 0x7FFFFFFF))
                power += x[at, i] * x[at, i]
            peaks[k], powers[k] = peak, power
        for k in range(count):
            steps[k] = steps[k] / INPUT_PEAK + np.float32(1e-30)
            gain, at = np.float32(1) / steps[k], np.uintp(row + k)
            for i in range(inputs):
                levels[k, i] = np.int32(np.rint(x[at, i] * gain))
            if normed:
                steps[k] /= np.sqrt(powers[k] / np.float32(inputs) + NORM_FLOOR)
        for panel in range(len(layer)):
            if count == ROWS:
                _many_rows(levels, steps, layer, out, row, panel)
            else:
                _one_row(levels, steps, layer, out, row, panel)
        row += count
    return out
