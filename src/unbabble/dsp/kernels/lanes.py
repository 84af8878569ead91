"""A number type for kernels that holds sixteen frequency bins at once.

Every bin has its own small matrices, and the loops over them are too short for a compiler to vectorise. With this
type a kernel is written for one bin and runs on sixteen. LLVM maps it to whatever vectors the processor has.
Nothing here can be called outside a kernel.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typeconv.castgraph import Conversion
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model
from numba.np.arrayobj import populate_array

WIDTH = 16

Lanes = Any  # one value, or an array of them

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):
    def can_convert_from(self, typing: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Float | types.Integer) else None


_LANES = _LanesType("unbabble_lanes")


def _untyped(decorator: Any) -> Callable[[Any], Any]:
    return decorator  # type: ignore[no-any-return]


_intrinsic = _untyped(intrinsic)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@_untyped(lower_cast(types.Number, _LanesType))
def _broadcast(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
    first = builder.insert_element(
        _VECTOR(None), context.cast(builder, value, given, types.float32), cgutils.int32_t(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None))


def _define(functions: tuple[Any, ...], operands: int, emit: Callable[..., Any]) -> None:
    class Template(ConcreteTemplate):
        def apply(self, arguments: Any, keywords: Any) -> Any:
            fits = all(isinstance(kind, _LanesType | types.Float | types.Integer) for kind in arguments)
            return _LANES(*[_LANES] * operands) if fits and _LANES in arguments and len(arguments) == operands else None

    for function in functions:
        infer_global(function)(Template)
        lower_builtin(function, *[_LanesType] * operands)(lambda context, builder, _, values: emit(builder, *values))


def _root(builder: Any, value: Any) -> Any:
    root = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.sqrt.v{WIDTH}f32")
    return builder.call(root, [value])


_define((operator.add, operator.iadd), 2, ir.IRBuilder.fadd)
_define((operator.sub, operator.isub), 2, ir.IRBuilder.fsub)
_define((operator.mul, operator.imul), 2, ir.IRBuilder.fmul)
_define((operator.truediv, operator.itruediv), 2, ir.IRBuilder.fdiv)
_define((operator.neg,), 1, ir.IRBuilder.fneg)


@_intrinsic
def splat(typing: Any, number: Any) -> Any:
    """A number in every lane."""
    return _LANES(_LANES), lambda context, builder, _, values: values[0]


@_intrinsic
def root(typing: Any, value: Any) -> Any:
    """The square root."""
    return _LANES(_LANES), lambda context, builder, _, values: _root(builder, values[0])


@_intrinsic
def larger(typing: Any, first: Any, second: Any) -> Any:
    """The larger of two values; the second where the first is NaN."""
    return _LANES(_LANES, _LANES), lambda context, builder, _, v: builder.select(builder.fcmp_ordered(">", *v), *v)


def _array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any], owner: Any = None) -> Any:
    strides = [cgutils.intp_t(4 * WIDTH)]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    array = context.make_array(kind)(context, builder)
    populate_array(array, builder.bitcast(data, array.data.type), shape, strides, strides[-1], owner)
    return array._getvalue()


def _view(floats: Any, axes: int) -> Any:
    if floats.layout != "C" or floats.dtype != types.float32:
        return None
    kind = types.Array(_LANES, axes, "C", aligned=False)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array = context.make_array(floats)(context, builder, values[0])
        *outer, last = cgutils.unpack_tuple(builder, array.shape)
        shape = [*outer, builder.udiv(last, last.type(WIDTH))][:axes]
        context.nrt.incref(builder, floats, values[0])
        return _array(context, builder, kind, array.data, shape, array.meminfo)

    return kind(floats), emit


@_intrinsic
def lanes(typing: Any, floats: Any) -> Any:
    """View C-ordered float32 (..., WIDTH) as an array (...) of lanes. Like any view, it keeps its array alive."""
    return _view(floats, floats.ndim - 1)


@_intrinsic
def rows_of_lanes(typing: Any, floats: Any) -> Any:
    """As `lanes`, from (..., n * WIDTH) to (..., n)."""
    return _view(floats, floats.ndim)


@_intrinsic
def scratch(typing: Any, *sizes: Any) -> Any:
    """An unset array of lanes on the stack. It lasts until the kernel returns, so make it outside any loop."""
    kind = types.Array(_LANES, len(sizes), "C", aligned=False)  # as views are, so that one build serves both

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        shape, count = cgutils.unpack_tuple(builder, values[0]), cgutils.intp_t(1)
        for size in shape:
            count = builder.mul(count, size)
        return _array(context, builder, kind, builder.alloca(_VECTOR, count), shape)

    return kind(types.StarArgUniTuple(types.intp, len(sizes))), emit
