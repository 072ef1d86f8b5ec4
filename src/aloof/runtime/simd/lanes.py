"""`Lanes`: a value that fills two vector registers, with arithmetic and comparison.

A scalar operand is repeated in every lane. A comparison gives a mask: an integer whose bit `i`
is set where it holds in lane `i`.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from llvmlite import ir
from numba.core import config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

CPU_FEATURES = (
    get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
).split(",")
LANES = 32 if "+avx512f" in CPU_FEATURES else 16
ALL_LANES = (1 << LANES) - 1

Mask: TypeAlias = int

if TYPE_CHECKING:

    class Lanes:
        def __add__(self, other: "Lanes | float") -> "Lanes": ...
        def __sub__(self, other: "Lanes | float") -> "Lanes": ...
        def __mul__(self, other: "Lanes | float") -> "Lanes": ...
        def __truediv__(self, other: "Lanes | float") -> "Lanes": ...
        def __lt__(self, other: "Lanes | float") -> Mask: ...
        def __le__(self, other: "Lanes | float") -> Mask: ...
        def __gt__(self, other: "Lanes | float") -> Mask: ...
        def __ge__(self, other: "Lanes | float") -> Mask: ...

else:
    Lanes = Any


class LanesType(types.Type):
    """Numba's type for `Lanes` of float32, float64 or integers."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def lane_numbers(numbers: Any) -> Any:
    """An LLVM constant vector of the given integers."""
    numbers = list(numbers)
    return ir.Constant(ir.VectorType(ir.IntType(32), len(numbers)), numbers)


def as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: LanesType) -> Any:
    """The LLVM vector for an operand, which may be a scalar."""
    if isinstance(given, LanesType):
        return value
    scalar = context.cast(builder, value, given, wanted.dtype)
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, lane_numbers([0] * LANES))


def to_mask(builder: Any, bits: Any) -> Any:
    return builder.zext(builder.bitcast(bits, ir.IntType(LANES)), ir.IntType(64))


def from_mask(builder: Any, mask: Any) -> Any:
    bits = builder.trunc(mask, ir.IntType(LANES))
    return builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))


def _define(function: Any, emit: Callable[[Any, bool, Any, Any], Any], gives_mask: bool) -> None:
    """Define a binary operator whose left operand is `Lanes`."""

    @type_callable(function)
    def infer(context: Any) -> Any:
        def result_type(left: Any, right: Any) -> Any:
            if isinstance(left, LanesType) and (right == left or isinstance(right, types.Number)):
                return types.int64 if gives_mask else left
            return None

        return result_type

    @lower_builtin(function, LanesType, types.Any)
    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        left, right = signature.args
        other = as_lanes(context, builder, operands[1], right, left)
        return emit(builder, isinstance(left.dtype, types.Float), operands[0], other)


def _arithmetic(on_floats: str, on_integers: str) -> Callable[..., Any]:
    return lambda builder, floats, *pair: getattr(builder, on_floats if floats else on_integers)(
        *pair
    )


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, floats, *pair: to_mask(
        builder, (builder.fcmp_ordered if floats else builder.icmp_signed)(symbol, *pair)
    )


_define(operator.add, _arithmetic("fadd", "add"), gives_mask=False)
_define(operator.sub, _arithmetic("fsub", "sub"), gives_mask=False)
_define(operator.mul, _arithmetic("fmul", "mul"), gives_mask=False)
_define(operator.truediv, _arithmetic("fdiv", "sdiv"), gives_mask=False)
_define(operator.lt, _comparison("<"), gives_mask=True)
_define(operator.le, _comparison("<="), gives_mask=True)
_define(operator.gt, _comparison(">"), gives_mask=True)
_define(operator.ge, _comparison(">="), gives_mask=True)
_define(operator.eq, _comparison("=="), gives_mask=True)
