"""What numba cannot say well, written as LLVM code."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from edgeruntime.kernels.shared.bundle import ENTRY, array_kinds
from edgeruntime.kernels.shared.program import LANES

BUNDLE = types.Array(types.int64, 2, "C")
SHORT_RUN = 256  # this many int8 rows can be summed in 16 bits
_HALVES, _WORDS = (ir.VectorType(ir.IntType(bits), LANES) for bits in (16, 32))
_WORD = ir.IntType(32)


def opener(declaration: Any) -> Any:
    """A function for kernels: from a bundle to the NamedTuple that declares it. Arrays that go unused cost nothing."""
    kinds = [types.Array(numba.from_dtype(np.dtype(dtype)), axes, "C") for dtype, axes in array_kinds(declaration)]
    result = types.BaseTuple.from_types(kinds, declaration)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        index, arrays = context.make_array(BUNDLE)(context, builder, arguments[0]).data, []
        for row, kind in enumerate(kinds):
            places = (context.get_constant(types.intp, row * ENTRY + column) for column in range(1 + kind.ndim))
            address, *shape = (builder.load(builder.gep(index, [place])) for place in places)
            item = context.get_data_type(kind.dtype)
            size = context.get_constant(types.intp, context.get_abi_sizeof(item))
            strides = [*(builder.mul(length, size) for length in shape[1:]), size]
            array = context.make_array(kind)(context, builder)
            data = builder.inttoptr(address, item.as_pointer())
            context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
            arrays.append(array._getvalue())
        return context.make_tuple(builder, result, arrays)

    return intrinsic(lambda typing, bundle: (result(BUNDLE), generate))


@intrinsic
def byte_at(typing: Any, image: Any, offset: Any) -> Any:
    """The uint8 at `offset` bytes from an array's first element. The caller works the offset out from the strides."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.gep(_arrays(context, builder, signature, arguments)[0].data, [arguments[1]]))

    return types.uint8(image, types.intp), generate


@intrinsic
def span(typing: Any, array: Any, first: Any, end: Any) -> Any:
    """`array[first:end]` of a flat array, without the checks of its ends, which cost more than a short loop over it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (whole,), part = _arrays(context, builder, signature, arguments), context.make_array(array)(context, builder)
        data, shape = builder.gep(whole.data, [arguments[1]]), [builder.sub(arguments[2], arguments[1])]
        context.populate_array(
            part, data=data, shape=shape, strides=whole.strides, itemsize=whole.itemsize, meminfo=None
        )
        return part._getvalue()

    return array(array, types.intp, types.intp), generate


@intrinsic
def add_product(typing: Any, total: Any, first: Any, second: Any) -> Any:
    """`total + first * second` in int32, which wraps. numba would widen it, and vectors multiply 64 bits slowly."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.add(arguments[0], builder.mul(arguments[1], arguments[2]))

    return types.int32(types.int32, types.int32, types.int32), generate


# These are written as LLVM vector code, which becomes NEON or AVX, because the auto-vectoriser leaves rows this short
# as scalar loops. Their arrays are flat and contiguous; all but `table` and `weights` are int32.


def _row_summer(lanes: int) -> Any:
    """`out[:lanes] = sum(weight * table[row + column :][:lanes] for row, weight in zip(rows, weights))`, in int32."""
    zeros = ir.Constant(ir.VectorType(_WORD, lanes), [0] * lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table_at, rows_at, weights_at, out_at = _arrays(context, builder, signature, arguments)
        total = cgutils.alloca_once_value(builder, zeros)
        with cgutils.for_range(builder, rows_at.nitems) as loop:
            values = builder.sext(_load_row(builder, table_at, arguments[1], rows_at, loop.index, lanes), zeros.type)
            weight = builder.sext(builder.load(builder.gep(weights_at.data, [loop.index])), _WORD)
            spread = builder.shuffle_vector(builder.insert_element(zeros, weight, _WORD(0)), zeros, zeros)
            builder.store(builder.add(builder.load(total), builder.mul(values, spread)), total)
        builder.store(builder.load(total), builder.bitcast(out_at.data, zeros.type.as_pointer()), align=4)
        return context.get_dummy_value()

    def typed(typing: Any, table: Any, column: Any, rows: Any, weights: Any, out: Any) -> Any:
        return types.void(table, types.intp, rows, weights, out), generate

    return intrinsic(typed)


sum_rows, sum_wide_rows = _row_summer(LANES), _row_summer(2 * LANES)


@intrinsic
def add_rows(typing: Any, table: Any, column: Any, rows: Any, out: Any) -> Any:
    """`out[:LANES] += sum(table[row + column :][:LANES] for row in rows)`, for at most SHORT_RUN int8 rows."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table_at, rows_at, out_at = _arrays(context, builder, signature, arguments)
        total = cgutils.alloca_once_value(builder, ir.Constant(_HALVES, [0] * LANES))
        with cgutils.for_range(builder, rows_at.nitems) as loop:
            values = builder.sext(_load_row(builder, table_at, arguments[1], rows_at, loop.index, LANES), _HALVES)
            builder.store(builder.add(builder.load(total), values), total)
        target = builder.bitcast(out_at.data, _WORDS.as_pointer())
        updated = builder.add(builder.load(target, align=4), builder.sext(builder.load(total), _WORDS))
        builder.store(updated, target, align=4)
        return context.get_dummy_value()

    return types.void(table, types.intp, rows, out), generate


def _arrays(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    typed = zip(signature.args, arguments, strict=True)
    return [context.make_array(kind)(context, builder, value) for kind, value in typed if isinstance(kind, types.Array)]


def _load_row(builder: Any, table: Any, column: Any, rows: Any, index: Any, lanes: int) -> Any:
    first = builder.gep(builder.gep(table.data, [column]), [builder.load(builder.gep(rows.data, [index]))])
    return builder.load(builder.bitcast(first, ir.VectorType(table.data.type.pointee, lanes).as_pointer()), align=1)
