"""A Python extension round the kernels, in LLVM code. It keeps to the stable ABI, so one file serves every Python."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.np.numpy_support import as_dtype

from edgeruntime.kernels.native.library import MODULE
from edgeruntime.kernels.numba_twins.intrinsics import BUNDLE
from edgeruntime.kernels.shared.bundle import Bundle

INIT = f"PyInit_{MODULE}"
_BYTE, _INT, _LONG = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_POINTER = _BYTE.as_pointer()
_NULL = _POINTER(None)
_METH_FASTCALL, _STABLE_ABI = 0x80, 3
# numpy 1 and 2 agree on these: the fields of an array and of its dtype, an array's flags, and the numbers of the types.
_CLASS, _DATA, _RANK, _SHAPE, _STRIDES, _DTYPE, _FLAGS = 1, 2, 3, 4, 5, 7, 8
_BYTE_ORDER, _TYPE_NUMBER = 5, 7
_CONTIGUOUS, _ALIGNED, _WRITABLE = 0x1, 0x100, 0x400
_TYPE_NUMBERS, _C_LONG = {"uint8": 2, "int16": 3, "int32": 5, "int64": 9, "float64": 12}, 7
_CLASSES = {False: ("numpy", "ndarray"), True: (Bundle.__module__, Bundle.__name__)}  # by whether it is a bundle


class Extension:
    """`kernels` are numba's results by name, and `bits` is the target's size of a pointer."""

    def __init__(self, kernels: dict[str, Any], bits: int) -> None:
        self.module, self._word, self._context = ir.Module(MODULE), ir.IntType(bits), cpu_target.target_context
        word, words = self._word, self._word.as_pointer()
        self._array = ir.LiteralStructType([word, _POINTER, _POINTER, _INT, words, words, _POINTER, _POINTER, _INT])
        self._dtype = ir.LiteralStructType([word, _POINTER, _POINTER, *[_BYTE] * 4, _INT])
        self._classes = {key: self._variable(_NULL) for key in _CLASSES}
        self._define_init({name: self._define_entry(name, kernel) for name, kernel in kernels.items()})

    def _define_entry(self, name: str, kernel: Any) -> ir.Function:
        """It checks and unpacks the arguments, and runs the kernel without the interpreter's lock."""
        kinds, result, convention = kernel.signature.args, kernel.signature.return_type, self._context.call_conv
        entry = self._begin(f"entry.{name}", _POINTER, _POINTER.as_pointer(), self._word)
        builder, (_, objects, count) = self._builder, entry.args
        self._insist(builder.icmp_signed("==", count, self._word(len(kinds))), f"{name} takes {len(kinds)} arguments")
        arguments = [
            self._unpacked(builder.load(builder.gep(objects, [_INT(at)])), kind, f"{name}'s argument {at + 1}")
            for at, kind in enumerate(kinds)
        ]
        self._leave_unless(cgutils.is_null(builder, self._call("PyErr_Occurred", _POINTER)))  # from a number

        callee = ir.Function(self.module, convention.get_function_type(result, kinds), kernel.fndesc.llvm_func_name)
        thread = self._call("PyEval_SaveThread", _POINTER)
        status, count = convention.call_function(builder, callee, result, kinds, arguments)
        self._call("PyEval_RestoreThread", ir.VoidType(), thread)
        self._insist(status.is_ok, f"{name} was given an array of the wrong size", "PyExc_ValueError")
        if result == types.none:
            none = self._external("_Py_NoneStruct", _BYTE)
            self._call("Py_IncRef", ir.VoidType(), none)
            builder.ret(none)
        else:
            builder.ret(self._call("PyLong_FromLongLong", _POINTER, count))
        return entry

    def _unpacked(self, given: ir.Value, kind: Any, label: str) -> ir.Value:
        if kind == types.int64:
            return self._call("PyLong_AsLongLong", _LONG, given)
        if kind == types.float64:
            return self._call("PyFloat_AsDouble", ir.DoubleType(), given)
        self._check_array(given, kind, label)
        builder, array = self._builder, self._context.make_array(kind)(self._context, self._builder)
        shape, strides = (
            [builder.sext(builder.load(builder.gep(axes, [_INT(axis)])), _LONG) for axis in range(kind.ndim)]
            for axes in (self._field(given, self._array, _SHAPE), self._field(given, self._array, _STRIDES))
        )
        data = builder.bitcast(self._field(given, self._array, _DATA), array.data.type)
        size = _LONG(as_dtype(kind.dtype).itemsize)
        self._context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
        return array._getvalue()

    def _check_array(self, given: ir.Value, kind: Any, label: str) -> None:
        builder, dtype, is_contiguous = self._builder, as_dtype(kind.dtype), kind.layout == "C"
        traits = "writable, " * kind.mutable + "contiguous " * is_contiguous
        wanted = "a bundle" if kind == BUNDLE else f"a {traits}{dtype} array of {kind.ndim} dimensions"
        message = f"{label} must be {wanted}"
        own, needed = self._field(given, self._array, _CLASS), builder.load(self._classes[kind == BUNDLE])
        with cgutils.if_unlikely(builder, builder.icmp_unsigned("!=", own, needed)):
            self._insist(cgutils.is_true(builder, self._call("PyType_IsSubtype", _INT, own, needed)), message)

        def equals(value: ir.Value, number: int) -> ir.Value:
            return builder.icmp_signed("==", value, value.type(number))

        descriptor = self._field(given, self._array, _DTYPE)
        number = self._field(descriptor, self._dtype, _TYPE_NUMBER)
        is_good = equals(number, _TYPE_NUMBERS[dtype.name])
        if dtype.name == f"int{self._word.width}":
            is_good = builder.or_(is_good, equals(number, _C_LONG))
        flags = _ALIGNED | _WRITABLE * kind.mutable | _CONTIGUOUS * is_contiguous
        for holds in (
            builder.not_(equals(self._field(descriptor, self._dtype, _BYTE_ORDER), ord(">"))),
            equals(self._field(given, self._array, _RANK), kind.ndim),
            equals(builder.and_(self._field(given, self._array, _FLAGS), _INT(flags)), flags),
        ):
            is_good = builder.and_(is_good, holds)
        self._insist(is_good, message)

    def _define_init(self, entries: dict[str, ir.Function]) -> None:
        self._begin(INIT)
        builder, word, record = self._builder, self._word, ir.Constant.literal_struct
        for key, (module, name) in _CLASSES.items():
            self._leave_unless(
                cgutils.is_not_null(builder, at := self._call("PyImport_ImportModule", _POINTER, module))
            )
            builder.store(self._call("PyObject_GetAttrString", _POINTER, at, name), self._classes[key])
        rows = [
            (self._text(name), entry.bitcast(_POINTER), _INT(_METH_FASTCALL), _NULL) for name, entry in entries.items()
        ]
        methods = self._variable(
            ir.Constant.literal_array([*map(record, rows), record((_NULL, _NULL, _INT(0), _NULL))])
        )
        head = word(1), _NULL, _NULL, word(0), _NULL  # of a PyModuleDef
        definition = self._variable(record((*head, self._text(MODULE), _NULL, word(0), methods, *[_NULL] * 4)))
        builder.ret(self._call("PyModule_Create2", _POINTER, definition, _INT(_STABLE_ABI)))

    def _begin(self, name: str, *parameters: ir.Type) -> ir.Function:
        function = ir.Function(self.module, ir.FunctionType(_POINTER, parameters), name)
        self._builder = ir.IRBuilder(function.append_basic_block())
        return function

    def _insist(self, holds: ir.Value, message: str, exception: str = "PyExc_TypeError") -> None:
        with cgutils.if_unlikely(self._builder, self._builder.not_(holds)):
            self._call(
                "PyErr_SetString", ir.VoidType(), self._builder.load(self._external(exception, _POINTER)), message
            )
            self._builder.ret(_NULL)

    def _leave_unless(self, holds: ir.Value) -> None:
        """Python has set the exception."""
        with cgutils.if_unlikely(self._builder, self._builder.not_(holds)):
            self._builder.ret(_NULL)

    def _call(self, name: str, result: ir.Type, *given: ir.Value | str) -> ir.Value:
        arguments = [self._text(each) if isinstance(each, str) else each for each in given]
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self._builder.call(cgutils.get_or_insert_function(self.module, signature, name), arguments)

    def _field(self, address: ir.Value, struct: ir.Type, index: int) -> ir.Value:
        builder = self._builder
        return builder.load(builder.gep(builder.bitcast(address, struct.as_pointer()), [_INT(0), _INT(index)]))

    def _external(self, name: str, kind: ir.Type) -> ir.Value:
        return self.module.globals.get(name) or ir.GlobalVariable(self.module, kind, name)

    def _variable(self, value: ir.Constant) -> ir.GlobalVariable:
        variable = ir.GlobalVariable(self.module, value.type, self.module.get_unique_name("variable"))
        variable.initializer = value
        return variable

    def _text(self, text: str) -> ir.Value:
        return self._context.insert_const_string(self.module, text)
