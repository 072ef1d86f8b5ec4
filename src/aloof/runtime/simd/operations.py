"""Functions on `Lanes` and masks. Each returns its signature and the code that emits it."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from aloof.runtime.simd.lanes import LANES, LanesType, as_lanes, from_mask


def call_llvm(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    """Call an LLVM intrinsic."""
    prototype = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), operands)


def type_suffix(vector: Any) -> str:
    """How LLVM names the version of an intrinsic for this vector type."""
    return f"v{vector.count}{vector.element.intrinsic_name}"


def _elementwise(name: str, *operands: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, operands, strict=True)
        vectors = [as_lanes(context, builder, *pair, operands[0]) for pair in pairs]
        kind = vectors[0].type
        return call_llvm(builder, f"llvm.{name}.{type_suffix(kind)}", kind, *vectors)

    return operands[0](*operands), emit


def _choose(symbol: str, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        is_scalar = not isinstance(left, LanesType)
        pair = (
            values if is_scalar else (values[0], as_lanes(context, builder, values[1], right, left))
        )
        return builder.select(builder.fcmp_ordered(symbol, *pair), *pair)

    return left(left, right if isinstance(left, LanesType) else left), emit


@intrinsic
def absolute(typing: Any, lanes: Any) -> Any:
    """Of `Lanes`, or of one float."""
    if not isinstance(lanes, LanesType):
        return lanes(lanes), lambda context, builder, signature, values: call_llvm(
            builder, f"llvm.fabs.{values[0].type.intrinsic_name}", values[0].type, *values
        )
    return _elementwise("fabs", lanes)


@intrinsic
def square_root(typing: Any, lanes: Any) -> Any:
    return _elementwise("sqrt", lanes)


@intrinsic
def multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`, fused where the processor can. Never for a deciding distance."""
    return _elementwise("fmuladd", left, right, addend)


@intrinsic
def minimum(typing: Any, left: Any, right: Any) -> Any:
    """The smaller float of each pair, or `right` if either is NaN."""
    return _choose("<", left, right)


@intrinsic
def maximum(typing: Any, left: Any, right: Any) -> Any:
    """The larger float of each pair, or of one pair; or `right` if either is NaN."""
    return _choose(">", left, right)


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes of the mask, and `otherwise`, which may be a scalar, in the rest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rest = as_lanes(context, builder, values[2], otherwise, chosen)
        return builder.select(from_mask(builder, values[0]), values[1], rest)

    return chosen(types.int64, chosen, otherwise), emit


@intrinsic
def repeat(typing: Any, value: Any, like: Any) -> Any:
    """A scalar in every lane, with the element type of the array or lanes `like`."""
    lanes = LanesType(like.dtype)
    return lanes(value, like), lambda context, builder, signature, values: as_lanes(
        context, builder, values[0], value, lanes
    )


@intrinsic
def ramp(typing: Any, like: Any) -> Any:
    """0, 1, 2 and so on, with the element type of the array or lanes `like`."""
    lanes = LanesType(like.dtype)
    return lanes(like), lambda context, *_: context.get_value_type(lanes)(list(range(LANES)))


@intrinsic
def to_single(typing: Any, lanes: Any) -> Any:
    """Float64 or integer lanes rounded to float32."""
    single = LanesType(types.float32)
    convert = "sitofp" if isinstance(lanes.dtype, types.Integer) else "fptrunc"
    return single(lanes), lambda context, builder, signature, values: getattr(builder, convert)(
        values[0], context.get_value_type(single)
    )


@intrinsic
def lane(typing: Any, lanes: Any, number: Any) -> Any:
    """The scalar in one lane."""
    return lanes.dtype(
        lanes, types.int64
    ), lambda context, builder, signature, values: builder.extract_element(*values)


@intrinsic
def sum_lanes(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes. Floats are added in an order that depends on the processor."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[0].type
        if isinstance(lanes.dtype, types.Integer):
            name = f"llvm.vector.reduce.add.{type_suffix(kind)}"
            return call_llvm(builder, name, kind.element, *values)
        name = f"llvm.vector.reduce.fadd.{type_suffix(kind)}"
        total = call_llvm(builder, name, kind.element, kind.element(0), *values)
        total.fastmath.add("reassoc")
        return total

    return lanes.dtype(lanes), emit


@intrinsic
def largest_lane(typing: Any, lanes: Any) -> Any:
    """The largest of float lanes, none of which is NaN."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[0].type
        name = f"llvm.vector.reduce.fmax.{type_suffix(kind)}"
        largest = call_llvm(builder, name, kind.element, *values)
        largest.fastmath.add("nnan")
        return largest

    return lanes.dtype(lanes), emit


@intrinsic
def first_lane(typing: Any, mask: Any) -> Any:
    """The lowest lane of a mask that is not empty. `mask &= mask - 1` then removes it."""
    return types.int64(types.int64), lambda context, builder, signature, values: builder.cttz(
        values[0], cgutils.true_bit
    )


@intrinsic
def four_lanes(typing: Any, mask: Any) -> Any:
    """The four lowest lanes of a mask that is not empty, and the mask without them.

    If it has fewer, the last is repeated.
    """
    result = types.UniTuple(types.int64, 5)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rest, lanes = values[0], [values[0]]
        for _ in range(4):
            is_empty = builder.icmp_signed("==", rest, rest.type(0))
            lanes.append(builder.select(is_empty, lanes[-1], builder.cttz(rest, cgutils.false_bit)))
            rest = builder.and_(rest, builder.sub(rest, rest.type(1)))
        return context.make_tuple(builder, result, [*lanes[1:], rest])

    return result(types.int64), emit


@intrinsic
def count_lanes(typing: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, values: builder.ctpop(
        values[0]
    )


@intrinsic
def leading_lanes(typing: Any, count: Any) -> Any:
    """The mask of the first `count` lanes, or of all if there are fewer."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        one, most = values[0].type(1), values[0].type(LANES)
        shift = builder.select(builder.icmp_signed("<", values[0], most), values[0], most)
        return builder.sub(builder.shl(one, shift), one)

    return types.int64(types.int64), emit


def _float_layout(lanes: Any) -> tuple[Any, int, int]:
    """The integer vector type of the same width, the bits of the fraction, and the bias."""
    width = lanes.dtype.bitwidth
    fraction_bits, bias = (23, 127) if width == 32 else (52, 1023)
    return ir.VectorType(ir.IntType(width), LANES), fraction_bits, bias


@intrinsic
def binary_exponent(typing: Any, lanes: Any) -> Any:
    """`floor(log2(lanes))` of positive, normal floats."""
    integers, fraction_bits, bias = _float_layout(lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        field = builder.lshr(
            builder.bitcast(values[0], integers), integers([fraction_bits] * LANES)
        )
        return builder.sitofp(builder.sub(field, integers([bias] * LANES)), values[0].type)

    return lanes(lanes), emit


@intrinsic
def power_of_two(typing: Any, exponents: Any) -> Any:
    """`2 ** exponents`, for whole exponents in the range of normal floats."""
    integers, fraction_bits, bias = _float_layout(exponents)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        field = builder.add(builder.fptosi(values[0], integers), integers([bias] * LANES))
        return builder.bitcast(
            builder.shl(field, integers([fraction_bits] * LANES)), values[0].type
        )

    return exponents(exponents), emit


@intrinsic
def round_lanes(typing: Any, lanes: Any) -> Any:
    return _elementwise("nearbyint", lanes)
