"""SIMD vectors for kernels: 16 float32 or 32 int16 values that act as one number.

LLVM vectorises only innermost loops. A stencil's innermost loop runs over its taps, so its sums
stay in registers only if the vectors are spelt out. These are LLVM's portable vectors, which it
splits to fit any processor. ``+ - * / < > min max`` work on them; a scalar operand is repeated.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

BYTES = 64
FLOATS = BYTES // 4
SHORTS = BYTES // 2

_INDEX = ir.IntType(32)
# numba's own annotation forgets that callers leave out the first argument.
intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic


def aligned_zeros(count: int, dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that a vector does not straddle two."""
    raw = np.zeros(count * np.dtype(dtype).itemsize + BYTES, np.uint8)
    return raw[-raw.ctypes.data % BYTES :][: raw.size - BYTES].view(dtype)


class _Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"vector({dtype}, {count})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Vector) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _vector_of(dtype: Any) -> _Vector:
    return _Vector(dtype, BYTES * 8 // dtype.bitwidth)


def _first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _Vector)), None)


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: _Vector) -> Any:
    if isinstance(kind, _Vector):
        return value
    vector = context.get_value_type(lanes)(None)
    scalar = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(vector, scalar, _INDEX(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(_INDEX, lanes.count)(None))


def _binary(functions: list[Any], on_floats: Callable, on_integers: Callable, test: bool) -> None:
    def result(a: Any, b: Any) -> Any:
        lanes = _first_vector(a, b)
        return _Vector(types.boolean, lanes.count) if lanes and test else lanes

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _first_vector(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        a, b = (_spread(context, builder, value, kind, lanes) for value, kind in pairs)
        return (on_floats if lanes.dtype == types.float32 else on_integers)(builder, a, b)

    for function in functions:
        type_callable(function)(lambda context: result)
        for pair in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
            lower_builtin(function, *pair)(lower)


def _comparison(sign: str, test: Any, choice: Any) -> None:
    def floats(builder: Any, a: Any, b: Any) -> Any:
        return builder.fcmp_ordered(sign, a, b)

    def integers(builder: Any, a: Any, b: Any) -> Any:
        return builder.icmp_signed(sign, a, b)

    def choose(compare: Callable) -> Callable:
        return lambda builder, a, b: builder.select(compare(builder, a, b), a, b)

    _binary([test], floats, integers, True)
    _binary([choice], choose(floats), choose(integers), False)


_binary([operator.add, operator.iadd], ir.IRBuilder.fadd, ir.IRBuilder.add, False)
_binary([operator.sub, operator.isub], ir.IRBuilder.fsub, ir.IRBuilder.sub, False)
_binary([operator.mul, operator.imul], ir.IRBuilder.fmul, ir.IRBuilder.mul, False)
_binary([operator.truediv, operator.itruediv], ir.IRBuilder.fdiv, ir.IRBuilder.sdiv, False)
_comparison("<", operator.lt, min)
_comparison(">", operator.gt, max)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    lanes = _vector_of(kind.dtype)
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for end in index, builder.add(index, index.type(lanes.count - 1)):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    pointer = builder.gep(array.data, [index])
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The vector that starts at a flat index of a C-contiguous array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, array, *values), align=1, typ=vector)

    return _vector_of(array.dtype)(array, types.intp), lower


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector at a flat index of a C-contiguous array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=1)

    return types.void(array, types.intp, _vector_of(array.dtype)), lower


@intrinsic
def repeat(typing: Any, scalar: Any) -> Any:
    """A float32 or int16 in every lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], scalar, signature.return_type)

    return _vector_of(scalar)(scalar), lower


@intrinsic
def where(typing: Any, test: Any, yes: Any, no: Any) -> Any:
    """Choose lane by lane. One of the choices may be a scalar."""
    lanes = _first_vector(yes, no)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _spread(context, builder, values[1], yes, lanes)
        return builder.select(values[0], first, _spread(context, builder, values[2], no, lanes))

    return lanes(test, yes, no), lower


@intrinsic
def scaled(typing: Any, vector: Any, factor: Any) -> Any:
    """``vector * factor // 65536`` for int16 lanes, without overflow."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.VectorType(_INDEX, vector.count)
        other = _spread(context, builder, values[1], factor, vector)
        product = builder.mul(builder.sext(values[0], wide), builder.sext(other, wide))
        return builder.trunc(builder.ashr(product, wide([16] * vector.count)), values[0].type)

    return vector(vector, factor), lower


def _call(builder: Any, name: str, result: Any, value: Any) -> Any:
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(result, [value.type]), name
    )
    return builder.call(function, [value])


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of float32 lanes, or of int16 lanes without overflow."""

    def halving(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (sums,), count = values, vector.count
        while count := count // 2:
            places = ir.VectorType(_INDEX, count)
            halves = (places(list(range(first, first + count))) for first in (0, count))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, half) for half in halves))
        return builder.extract_element(sums, _INDEX(0))

    if vector.dtype == types.float32:
        return types.float32(vector), halving

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = builder.sext(values[0], ir.VectorType(_INDEX, vector.count))
        return _call(builder, f"llvm.vector.reduce.add.v{vector.count}i32", _INDEX, wide)

    return types.int32(vector), lower


@intrinsic
def root(typing: Any, vector: Any) -> Any:
    """The square root of float32 lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{vector.count}f32", values[0].type, values[0])

    return vector(vector), lower


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring an element of a flat array into the cache. Any index is safe."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        pointer = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, *[_INDEX] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.void(array, types.intp), lower
