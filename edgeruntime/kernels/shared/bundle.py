"""Many arrays as one argument of a compiled call. numba unpacks each array that it is given, at every call."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.extending import intrinsic

INDEX = types.Array(types.uintp, 2, "C")
_ENTRY = 3  # an array's address, and the lengths of one or two axes


class Bundle:
    """`index` says where the arrays lie. It is good for as long as the bundle lives."""

    def __init__(self, kinds: Sequence[types.Array], arrays: Sequence[np.ndarray]) -> None:
        self._arrays, self.index = arrays, np.zeros((len(kinds), _ENTRY), np.uintp)
        for entry, kind, array in zip(self.index, kinds, arrays, strict=True):
            if numba.typeof(array) != kind:
                raise TypeError(f"the kernel takes {kind}, not {numba.typeof(array)}")
            entry[: 1 + array.ndim] = array.ctypes.data, *array.shape


def opener(kinds: Sequence[types.Array]) -> Any:
    """A function for kernels: from the `index` of a bundle of these contiguous arrays to a tuple of them."""
    result = types.Tuple(tuple(kinds))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        index, arrays = context.make_array(INDEX)(context, builder, arguments[0]).data, []
        for row, kind in enumerate(kinds):
            places = (context.get_constant(types.intp, row * _ENTRY + column) for column in range(1 + kind.ndim))
            address, *shape = (builder.load(builder.gep(index, [place])) for place in places)
            item = context.get_data_type(kind.dtype)
            size = context.get_constant(types.intp, context.get_abi_sizeof(item))
            strides = [*(builder.mul(length, size) for length in shape[1:]), size]
            array = context.make_array(kind)(context, builder)
            data = builder.inttoptr(address, item.as_pointer())
            context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
            arrays.append(array._getvalue())
        return context.make_tuple(builder, result, arrays)

    return intrinsic(lambda typing, index: (result(INDEX), generate))
