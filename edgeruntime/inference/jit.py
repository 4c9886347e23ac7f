"""How kernels are compiled. Importing this module imports numba."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

LANES = 16  # table rows are padded to a multiple of this

# One signature for every layout of a frame, so that a padded or read-only one never compiles mid-stream.
ANY_IMAGE = types.Array(types.uint8, 2, "A", readonly=True)


def kernel(signature: Any = None, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile an entry point, cached on disk where a cache can be written."""

    def build(function: Callable[..., Any], cached: bool, discard: bool = False) -> Any:
        compiled = numba.njit(nogil=True, error_model="numpy", cache=cached, **options)(function)
        if discard:
            compiled.recompile()  # which empties its cache
        if signature is not None:
            compiled.compile(signature)
            compiled.disable_compile()
        return compiled

    def decorate(function: Callable[..., Any]) -> Any:
        for discard in (False, True):
            # A cache file that a power cut damaged can raise anything. A real fault raises again below.
            with contextlib.suppress(Exception):
                return build(function, True, discard)
        return build(function, False)

    return decorate


def entry_point(compiled: Any) -> Callable[..., Any]:
    """A kernel with one signature, called without numba's look at each argument's type. The caller vouches for them."""
    return compiled.get_overload(compiled.signatures[0])


def inner(function: Callable[..., Any]) -> Any:
    """Compile a helper that allocates nothing, and so needs no reference counts on its arrays."""
    return numba.njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


@intrinsic
def sum_rows(typing: Any, table: Any, column: Any, rows: Any, weights: Any, out: Any) -> Any:
    """`out[:LANES] = sum(weight * table[row + column :][:LANES] for row, weight in zip(rows, weights))`, in int32.

    All arrays are flat and contiguous; `rows`, `weights` and `out` are int32. Written as LLVM vector code, which
    becomes NEON or AVX, because the auto-vectoriser leaves rows this short as scalar loops.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table_at, rows_at, weights_at, out_at = (
            context.make_array(signature.args[index])(context, builder, arguments[index]) for index in (0, 2, 3, 4)
        )
        narrow = ir.VectorType(context.get_data_type(table.dtype), LANES)
        wide = ir.VectorType(ir.IntType(32), LANES)
        zeros = ir.Constant(wide, [0] * LANES)
        total = cgutils.alloca_once_value(builder, zeros)
        first = builder.gep(table_at.data, [arguments[1]])
        with cgutils.for_range(builder, rows_at.nitems) as loop:
            row = builder.gep(first, [builder.load(builder.gep(rows_at.data, [loop.index]))])
            values = builder.sext(builder.load(builder.bitcast(row, narrow.as_pointer()), align=1), wide)
            weight = builder.load(builder.gep(weights_at.data, [loop.index]))
            spread = builder.shuffle_vector(builder.insert_element(zeros, weight, ir.IntType(32)(0)), zeros, zeros)
            builder.store(builder.add(builder.load(total), builder.mul(values, spread)), total)
        builder.store(builder.load(total), builder.bitcast(out_at.data, wide.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(table, types.intp, rows, weights, out), generate
