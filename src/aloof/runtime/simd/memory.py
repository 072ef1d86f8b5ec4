"""Moving `Lanes` to and from C-contiguous arrays.

A position is an index or a tuple of indices. Nothing is checked: the caller pads its arrays so
that `LANES` elements exist from that position on.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from aloof.runtime.simd.lanes import CPU_FEATURES, LANES, LanesType, as_lanes, lane_numbers
from aloof.runtime.simd.operations import call_llvm, type_suffix

_INT32 = ir.IntType(32)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The element of the first argument at the position given by the second."""
    array_type, position_type = signature.args[:2]
    if isinstance(position_type, types.BaseTuple):
        given = zip(cgutils.unpack_tuple(builder, values[1]), position_type, strict=True)
    else:
        given = zip([values[1]], [position_type], strict=True)
    indices = [context.cast(builder, index, kind, types.intp) for index, kind in given]
    array = context.make_array(array_type)(context, builder, values[0])
    return cgutils.get_item_pointer(context, builder, array_type, array, indices)


def _store(builder: Any, vector: Any, address: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=4)


def _gather(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, values[0])
    rows, column = cgutils.unpack_tuple(builder, values[1])
    wide = LanesType(types.int64)
    stride = as_lanes(context, builder, builder.extract_value(table.strides, 0), types.int64, wide)
    top = builder.ptrtoint(builder.gep(table.data, [column]), ir.IntType(64))
    offsets = builder.mul(builder.sext(rows, stride.type), stride)
    addresses = builder.add(offsets, as_lanes(context, builder, top, types.int64, wide))
    pointers = builder.inttoptr(addresses, ir.VectorType(table.data.type, LANES))
    result = context.get_value_type(signature.return_type)
    name = f"llvm.masked.gather.{type_suffix(result)}.v{LANES}p0"
    everywhere = ir.Constant(ir.VectorType(ir.IntType(1), LANES), [1] * LANES)
    return call_llvm(builder, name, result, pointers, _INT32(4), everywhere, result(ir.Undefined))


@intrinsic
def element(typing: Any, array: Any, position: Any) -> Any:
    """`array[position]`, without the test for a negative index.

    In a table, `(rows, column)` with `Lanes` of row numbers gives `Lanes` of elements.
    """
    if isinstance(position, types.BaseTuple) and isinstance(position[0], LanesType):
        return LanesType(array.dtype)(array, position), _gather
    return array.dtype(array, position), lambda context, builder, signature, values: builder.load(
        _address(context, builder, signature, values)
    )


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Start to bring an element into the cache. It need not exist."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        for_reading, into_every_level, of_data = map(_INT32, (0, 3, 1))
        hints = for_reading, into_every_level, of_data
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, *hints)

    return types.void(array, position), emit


@intrinsic
def load(typing: Any, array: Any, position: Any) -> Any:
    lanes = LanesType(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        pointer = context.get_value_type(lanes).as_pointer()
        return builder.load(builder.bitcast(address, pointer), align=4)

    return lanes(array, position), emit


@intrinsic
def load_column(typing: Any, square: Any, column: Any) -> Any:
    """One column of an array of `LANES` by `LANES`."""
    lanes = LanesType(square.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(square)(context, builder, values[0]).data
        top = builder.gep(data, [values[1]])
        vector = ir.Constant(context.get_value_type(lanes), ir.Undefined)
        for row in range(LANES):
            value = builder.load(builder.gep(top, [_INT32(row * LANES)]))
            vector = builder.insert_element(vector, value, _INT32(row))
        return vector

    return lanes(square, types.int64), emit


@intrinsic
def store(typing: Any, array: Any, position: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _store(builder, values[2], _address(context, builder, signature, values))

    return types.void(array, position, LanesType(array.dtype)), emit


@intrinsic
def store_chosen(typing: Any, array: Any, position: Any, lanes: Any, mask: Any) -> Any:
    """Store the lanes of the mask side by side. The rest of the `LANES` places get rubbish."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, vector = _address(context, builder, signature, values), values[2]
        # AVX2 has no instruction for this, and LLVM's stand-in goes lane by lane.
        by_table = "+avx2" in CPU_FEATURES and LANES == 16 and array.dtype.bitwidth == 32
        width = LANES * 16 // array.dtype.bitwidth  # one register
        for start in range(0, LANES, width):
            part = builder.shuffle_vector(vector, vector, lane_numbers(range(start, start + width)))
            bits = builder.trunc(builder.lshr(values[3], values[3].type(start)), ir.IntType(width))
            _store(builder, (_permute if by_table else _compress)(builder, part, bits), address)
            address = builder.gep(address, [builder.ctpop(builder.zext(bits, ir.IntType(64)))])

    return types.void(array, position, LanesType(array.dtype), types.int64), emit


def _compress(builder: Any, part: Any, bits: Any) -> Any:
    chosen = builder.bitcast(bits, ir.VectorType(ir.IntType(1), part.type.count))
    name = f"llvm.experimental.vector.compress.{type_suffix(part.type)}"
    return call_llvm(builder, name, part.type, part, chosen, part)


def _permute(builder: Any, part: Any, bits: Any) -> Any:
    integers = ir.VectorType(_INT32, 8)
    table = builder.module.globals.get("chosen_lanes_first")
    if table is None:
        orders = [
            lane_numbers(sorted(range(8), key=lambda number: not mask >> number & 1))
            for mask in range(256)
        ]
        content = ir.Constant(ir.ArrayType(integers, 256), orders)
        table = cgutils.global_constant(builder.module, "chosen_lanes_first", content)
    order = builder.load(builder.gep(table, [_INT32(0), builder.zext(bits, _INT32)]))
    return call_llvm(
        builder, "llvm.x86.avx2.permd", integers, builder.bitcast(part, integers), order
    )
