"""How kernels are compiled. Importing this module imports numba."""

import contextlib
import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

LANES = 16  # table rows are padded to a multiple of this
SHORT_RUN = 256  # this many int8 rows can be summed in 16 bits
_HALVES, _WORDS = (ir.VectorType(ir.IntType(bits), LANES) for bits in (16, 32))
_ZEROS = ir.Constant(_WORDS, [0] * LANES)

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
        # numba names a cache file after this, and would notice a change only in the function's own source file.
        function.__qualname__ += "_" + _stamp(Path(function.__code__.co_filename).parent)
        for discard in (False, True):
            # A cache file that a power cut damaged can raise anything. A real fault raises again below.
            with contextlib.suppress(Exception):
                return build(function, True, discard)
        return build(function, False)

    return decorate


@functools.cache
def _stamp(folder: Path) -> str:
    """Changes with any source that a kernel in `folder` can have compiled into it."""
    here = Path(__file__).parent
    files = sorted(file for place in {folder, here, here.with_name("model")} for file in place.glob("*.py"))
    return f"{zlib.crc32(b''.join(file.read_bytes() for file in files)):08x}"


def entry_point(compiled: Any) -> Callable[..., Any]:
    """A kernel with one signature, called without numba's look at each argument's type. The caller vouches for them."""
    return compiled.get_overload(compiled.signatures[0])


def inner(function: Callable[..., Any]) -> Any:
    """Compile a helper that allocates nothing, and so needs no reference counts on its arrays."""
    return numba.njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


@intrinsic
def byte_at(typing: Any, image: Any, offset: Any) -> Any:
    """The uint8 at `offset` bytes from an array's first element. The caller works the offset out from the strides."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.gep(_arrays(context, builder, signature, arguments)[0].data, [arguments[1]]))

    return types.uint8(image, types.intp), generate


@intrinsic
def add_product(typing: Any, total: Any, first: Any, second: Any) -> Any:
    """`total + first * second` in int32, which wraps. numba would widen it, and vectors multiply 64 bits slowly."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.add(arguments[0], builder.mul(arguments[1], arguments[2]))

    return types.int32(types.int32, types.int32, types.int32), generate


# These two are written as LLVM vector code, which becomes NEON or AVX, because the auto-vectoriser leaves rows this
# short as scalar loops. Their arrays are flat and contiguous; all but `table` are int32.


@intrinsic
def sum_rows(typing: Any, table: Any, column: Any, rows: Any, weights: Any, out: Any) -> Any:
    """`out[:LANES] = sum(weight * table[row + column :][:LANES] for row, weight in zip(rows, weights))`, in int32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table_at, rows_at, weights_at, out_at = _arrays(context, builder, signature, arguments)
        total = cgutils.alloca_once_value(builder, _ZEROS)
        with cgutils.for_range(builder, rows_at.nitems) as loop:
            values = builder.sext(_load_row(builder, table_at, arguments[1], rows_at, loop.index), _WORDS)
            weight = builder.load(builder.gep(weights_at.data, [loop.index]))
            spread = builder.shuffle_vector(builder.insert_element(_ZEROS, weight, ir.IntType(32)(0)), _ZEROS, _ZEROS)
            builder.store(builder.add(builder.load(total), builder.mul(values, spread)), total)
        builder.store(builder.load(total), builder.bitcast(out_at.data, _WORDS.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(table, types.intp, rows, weights, out), generate


@intrinsic
def add_rows(typing: Any, table: Any, column: Any, rows: Any, out: Any) -> Any:
    """`out[:LANES] += sum(table[row + column :][:LANES] for row in rows)`, for at most SHORT_RUN int8 rows."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table_at, rows_at, out_at = _arrays(context, builder, signature, arguments)
        total = cgutils.alloca_once_value(builder, ir.Constant(_HALVES, [0] * LANES))
        with cgutils.for_range(builder, rows_at.nitems) as loop:
            values = builder.sext(_load_row(builder, table_at, arguments[1], rows_at, loop.index), _HALVES)
            builder.store(builder.add(builder.load(total), values), total)
        target = builder.bitcast(out_at.data, _WORDS.as_pointer())
        updated = builder.add(builder.load(target, align=4), builder.sext(builder.load(total), _WORDS))
        builder.store(updated, target, align=4)
        return context.get_dummy_value()

    return types.void(table, types.intp, rows, out), generate


def _arrays(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    typed = zip(signature.args, arguments, strict=True)
    return [context.make_array(kind)(context, builder, value) for kind, value in typed if isinstance(kind, types.Array)]


def _load_row(builder: Any, table: Any, column: Any, rows: Any, index: Any) -> Any:
    first = builder.gep(builder.gep(table.data, [column]), [builder.load(builder.gep(rows.data, [index]))])
    return builder.load(builder.bitcast(first, ir.VectorType(table.data.type.pointee, LANES).as_pointer()), align=1)
