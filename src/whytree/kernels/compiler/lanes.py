"""Lanes: a vector of sixteen numbers that are worked on at once.

This is portable LLVM, so each processor gets its best vector instructions. Arithmetic, comparisons, `min` and `max`
work lane by lane, and a plain number beside lanes takes their type. A comparison gives flags: lanes of booleans. No
operation is reordered, so the results do not depend on the width of the processor's vectors.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16  # so many 32-bit numbers fill one AVX-512 register, two of AVX2 or four of NEON
Lanes: TypeAlias = Any
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)

# Writes the LLVM for a function of two vectors, given the builder, the vectors and the Numba type of their numbers.
_Binary: TypeAlias = Callable[[Any, Any, Any, Any], Any]


class LanesOf(types.Type):
    """The Numba type of lanes that hold numbers of one `dtype`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(LanesOf)
class _LanesModel(models.PrimitiveModel):
    """Tells Numba that lanes are an LLVM vector."""

    def __init__(self, manager: Any, kind: LanesOf) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def operation(define: Callable[..., Any]) -> Callable[..., Any]:
    """Declare a primitive that kernels can call: a Numba intrinsic.

    `define` takes Numba's typing context and the types of the arguments. It returns a signature, and a function that
    writes the LLVM for the arguments' values.
    """
    return intrinsic(define)


# Steps for writing LLVM. Kernels do not call these.


def shuffled(builder: Any, first: Any, second: Any, places: Sequence[int]) -> Any:
    """A vector of the elements at these places in `first` and `second` laid end to end."""
    mask = ir.VectorType(INT32, len(places))([INT32(place) for place in places])
    return builder.shuffle_vector(first, second, mask)


def call_llvm(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    """The result of one of LLVM's built-in functions."""
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), arguments)


def type_suffix(vector: Any) -> str:
    """A vector's type as it is spelled in the names of LLVM's functions, such as v16f32."""
    return f"v{vector.type.count}{vector.type.element.intrinsic_name}"


def converted(context: Any, builder: Any, value: Any, value_type: Any, dtype: Any) -> Any:
    """Lanes, or a plain number in every lane, as lanes of `dtype`.

    Between lanes of whole numbers and lanes of floats, the whole numbers are taken to be signed.
    """
    vector_type = context.get_value_type(LanesOf(dtype))
    if not isinstance(value_type, LanesOf):
        number = context.cast(builder, value, value_type, dtype)
        in_first_lane = builder.insert_element(vector_type(None), number, INT32(0))
        return shuffled(builder, in_first_lane, in_first_lane, [0] * LANES)
    if value.type == vector_type:
        return value
    return _cast_instruction(builder, value_type.dtype, dtype)(value, vector_type)


def _cast_instruction(builder: Any, old: Any, new: Any) -> Any:
    """The builder's method that turns numbers of one type into another."""
    from_float = isinstance(old, types.Float)
    to_float = isinstance(new, types.Float)
    if from_float != to_float:
        return builder.sitofp if to_float else builder.fptosi
    if old.bitwidth > new.bitwidth:
        return builder.fptrunc if to_float else builder.trunc
    if to_float:
        return builder.fpext
    return builder.sext if old.signed else builder.zext


def all_converted(context: Any, builder: Any, values: Any, value_types: Any, dtype: Any) -> list[Any]:
    """Each of these values as lanes of `dtype`."""
    return [converted(context, builder, value, kind, dtype) for value, kind in zip(values, value_types, strict=True)]


def shared_type(*kinds: Any) -> Any:
    """The one type of the lanes among these types; None if there are no lanes, or if their types differ."""
    lane_types = {kind for kind in kinds if isinstance(kind, LanesOf)}
    return lane_types.pop() if len(lane_types) == 1 else None


def flag_bits(builder: Any, flags: Any) -> Any:
    """Flags as the low bits of an int64."""
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), INT64)


# Python's operators, and `min` and `max`.


def _instruction(for_ints: str = "", for_floats: str = "") -> _Binary:
    """One instruction, by the names of the builder's methods. Numbers of a kind that has no name are not supported."""

    def build(builder: Any, a: Any, b: Any, dtype: Any) -> Any:
        name = for_floats if isinstance(dtype, types.Float) else for_ints
        return getattr(builder, name)(a, b)

    return build


def _comparison(sign: str) -> _Binary:
    """A comparison. With NaN every one is false, and unlike in Python that includes !=."""

    def build(builder: Any, a: Any, b: Any, dtype: Any) -> Any:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(sign, a, b)
        if dtype.signed:
            return builder.icmp_signed(sign, a, b)
        return builder.icmp_unsigned(sign, a, b)

    return build


def _extreme(sign: str) -> _Binary:
    """The first operand where the comparison holds, and otherwise the second."""
    compare = _comparison(sign)
    return lambda builder, a, b, dtype: builder.select(compare(builder, a, b, dtype), a, b)


def _overload(function: Any, build: _Binary, gives_flags: bool = False) -> None:
    """Make a Python function of two numbers work on two sets of lanes, or on lanes and a plain number."""

    def result_type(a: Any, b: Any) -> Any:
        lanes = shared_type(a, b)
        if lanes is not None and gives_flags:
            return LanesOf(types.boolean)
        return lanes

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        dtype = shared_type(*sig.args).dtype
        a, b = all_converted(context, builder, args, sig.args, dtype)
        return build(builder, a, b, dtype)

    type_callable(function)(lambda context: result_type)
    for operands in ((LanesOf, LanesOf), (LanesOf, types.Number), (types.Number, LanesOf)):
        lower_builtin(function, *operands)(lower)


_add = _instruction("add", "fadd")
_min = _extreme("<")
_max = _extreme(">")

_overload(operator.add, _add)
_overload(operator.sub, _instruction("sub", "fsub"))
_overload(operator.mul, _instruction("mul", "fmul"))
_overload(operator.truediv, _instruction(for_floats="fdiv"))
_overload(operator.and_, _instruction("and_"))
_overload(operator.or_, _instruction("or_"))
_overload(operator.xor, _instruction("xor"))
_overload(operator.lshift, _instruction("shl"))
_overload(operator.rshift, _instruction("ashr"))  # copies the top bit, even of an unsigned type
_overload(min, _min)
_overload(max, _max)
_overload(operator.lt, _comparison("<"), gives_flags=True)
_overload(operator.le, _comparison("<="), gives_flags=True)
_overload(operator.eq, _comparison("=="), gives_flags=True)
_overload(operator.ne, _comparison("!="), gives_flags=True)
_overload(operator.ge, _comparison(">="), gives_flags=True)
_overload(operator.gt, _comparison(">"), gives_flags=True)


# Primitives that kernels call by name.


def _conversion(dtype: Any) -> Callable[..., Any]:
    """The primitive that turns lanes, or a plain number, into lanes of `dtype`."""

    def define(typing: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            return converted(context, builder, args[0], value, dtype)

        return LanesOf(dtype)(value), build

    return operation(define)


as_uint8 = _conversion(types.uint8)
as_int32 = _conversion(types.int32)
as_int64 = _conversion(types.int64)
as_float32 = _conversion(types.float32)
as_float64 = _conversion(types.float64)


def _reduction(combine: _Binary) -> Callable[..., Any]:
    """The primitive that folds lanes into one number, by combining their two halves until one lane is left.

    The work is done in the lanes' type, so a sum may wrap. A whole result is then widened to int64.
    """

    def define(typing: Any, lanes: Any) -> Any:
        result_type = lanes.dtype if isinstance(lanes.dtype, types.Float) else types.int64

        def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            vector = args[0]
            while (half := vector.type.count // 2) > 0:
                lower = shuffled(builder, vector, vector, range(half))
                upper = shuffled(builder, vector, vector, range(half, 2 * half))
                vector = combine(builder, lower, upper, lanes.dtype)
            return context.cast(builder, builder.extract_element(vector, INT32(0)), lanes.dtype, result_type)

        return result_type(lanes), build

    return operation(define)


sum_of = _reduction(_add)
min_of = _reduction(_min)
max_of = _reduction(_max)


@operation
def lane_numbers(typing: Any) -> Any:
    """The numbers 0 to 15, as lanes of int32."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return ir.VectorType(INT32, LANES)([INT32(lane) for lane in range(LANES)])

    return LanesOf(types.int32)(), build


@operation
def same_bits(typing: Any, lanes: Any) -> Any:
    """The bits of lanes of float32 read as int32, or the reverse."""
    result_type = LanesOf(types.int32 if lanes.dtype == types.float32 else types.float32)

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result_type))

    return result_type(lanes), build


@operation
def rounded(typing: Any, lanes: Any) -> Any:
    """Each float rounded to the nearest whole one. Halves go to the even side."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        (vector,) = args
        return call_llvm(builder, f"llvm.rint.{type_suffix(vector)}", vector.type, vector)

    return lanes(lanes), build


@operation
def bits_of(typing: Any, flags: Any) -> Any:
    """An int64 with a bit for each flag, the first lane's lowest."""
    return types.int64(flags), lambda context, builder, sig, args: flag_bits(builder, args[0])


@operation
def count_of(typing: Any, flags: Any) -> Any:
    """The number of flags that are set."""
    return types.int64(flags), lambda context, builder, sig, args: builder.ctpop(flag_bits(builder, args[0]))


@operation
def running_sums(typing: Any, lanes: Any, before: Any) -> Any:
    """The cumulative sums of lanes of whole numbers, carried on from the last lane of `before`."""

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        sums, earlier_sums = args
        zeros = sums.type(None)
        for step in (1, 2, 4, 8):  # each round doubles the number of lanes that a sum covers
            shifted = shuffled(builder, zeros, sums, range(LANES - step, 2 * LANES - step))
            sums = builder.add(sums, shifted)
        carried = shuffled(builder, earlier_sums, zeros, [LANES - 1] * LANES)
        return builder.add(sums, carried)

    return lanes(lanes, lanes), build


@operation
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, for floats. It is rounded once on a processor that has a fused instruction, and otherwise twice."""
    lanes = shared_type(a, b, c)

    def build(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        vectors = all_converted(context, builder, args, sig.args, lanes.dtype)
        return call_llvm(builder, f"llvm.fmuladd.{type_suffix(vectors[0])}", vectors[0].type, *vectors)

    return lanes(a, b, c), build
