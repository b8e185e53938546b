"""A list of kernel calls with their arguments bound, which runs as one native call.

Calling a kernel from Python costs more than a small layer's arithmetic. One large kernel would avoid that,
but would be compiled anew for each combination of parts. A program joins kernels that were compiled apart:
it is a few lines of LLVM's assembly for each, by numba's calling convention.

A program reads its arrays where they lie, and its numbers are fixed. A number that changes is a *variable*:
an array with no axes, such as `np.zeros(())` or the view `counts[0, ...]`. A kernel gets its present value.
"""

import ctypes
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba import from_dtype, typeof
from numba.core.compiler_lock import global_compiler_lock

KERNEL_FAILED = "a compiled kernel failed, perhaps for lack of memory."
_FILLS = ("random_standard_uniform_fill", "random_standard_normal_fill_f")


class Prefix(NamedTuple):
    """The argument `array[:length]`, where `length` is a variable."""

    array: np.ndarray
    length: np.ndarray


class _Function(NamedTuple):
    address: int
    parameters: list[str]
    result: str = "i32"
    """A kernel's status is 0 unless it raised. Python returns an object as an `i64`, or 0 if it raised."""


class Call:
    """A kernel and its arguments, which are arrays and numbers.

    If the kernel returns a number or a tuple, it goes to the array `into`, which must be of that type.
    """

    condition: np.ndarray | None = None
    runs_python = False

    def __init__(self, kernel: Any, *arguments: Any, into: np.ndarray | None = None) -> None:
        self._kernel, self._arguments, self._exception = kernel, arguments, np.zeros(1, np.int64)
        self._into = np.zeros(1, np.int64) if into is None else into

    def native(self) -> tuple[_Function, list[Any]]:
        """Return the function to call, and the numbers and variables to pass to it."""
        function, result_bytes = _compile(self._kernel, tuple(map(_numba_type, self._arguments)))
        assert result_bytes == self._into.nbytes
        outputs = [self._into.ctypes.data, self._exception.ctypes.data]
        return function, outputs + [field for argument in self._arguments for field in _fields(argument)]


class Foreign(Call):
    """A C function that returns nothing. It takes whole numbers, and arrays as pointers to their starts."""

    def __init__(self, address: int, *arguments: int | np.ndarray) -> None:
        self._address, self._arguments = address, arguments

    def native(self) -> tuple[_Function, list[Any]]:
        fields = [each.ctypes.data if isinstance(each, np.ndarray) else each for each in self._arguments]
        return _Function(self._address, ["i64"] * len(fields), "void"), fields


class Python(Call):
    """A Python function that takes nothing and returns None. The program's call raises what it raises."""

    runs_python = True

    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function

    def native(self) -> tuple[_Function, list[Any]]:
        return _Function(address_of(ctypes.pythonapi.PyObject_CallNoArgs), ["i64"], "i64"), [
            id(self._function)
        ]


class Draw(Foreign):
    """Fills `out` as `rng.random` does for float64, or with `normal` as `rng.standard_normal` for float32."""

    def __init__(self, rng: np.random.Generator, out: np.ndarray, normal: bool = False) -> None:
        assert out.dtype == (np.float32 if normal else np.float64)
        self._bits = rng.bit_generator
        super().__init__(_numpy_fills()[normal], self._bits.ctypes.bit_generator.value, out.size, out)


def can_draw() -> bool:
    """Whether this NumPy exports the C functions that `Draw` calls. They are private, so it may stop."""
    return bool(_numpy_fills())


@cache
def _numpy_fills() -> list[int]:
    with suppress(AttributeError, OSError):
        library = ctypes.CDLL(np.random._generator.__file__)  # pyright: ignore[reportAttributeAccessIssue]
        return [address_of(library[name]) for name in _FILLS]
    return []


def address_of(function: Any) -> int:
    """Return the address of a ctypes function."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Program(Call):
    """Makes its calls in order, and keeps their arrays alive. It can itself be a call in another program."""

    def __init__(self, calls: Sequence[Call]) -> None:
        self._calls = list(calls)
        with global_compiler_lock:
            module = binding.parse_assembly("\n".join(_assembly(self._calls)))
            machine = binding.Target.from_default_triple().create_target_machine(opt=0, jit=True)
            self._engine = binding.create_mcjit_compiler(module, machine)
            self._engine.finalize_object()
            self._address = self._engine.get_function_address("run")
        self.runs_python = any(call.runs_python for call in self._calls)
        # A `PYFUNCTYPE` holds the interpreter's lock, and raises any error that Python has left.
        prototype = ctypes.PYFUNCTYPE if self.runs_python else ctypes.CFUNCTYPE
        self.run: Callable[[], int] = prototype(ctypes.c_int32)(self._address)
        """The bare call, which is quicker. It returns 0 unless a kernel raised, and dies with the program."""

    def native(self) -> tuple[_Function, list[Any]]:
        return _Function(self._address, []), []

    def __call__(self) -> None:
        if self.run():
            raise RuntimeError(KERNEL_FAILED)


def only_if(condition: np.ndarray, calls: list[Call]) -> list[Call]:
    """Make a program skip these calls whenever the boolean variable `condition` is false."""
    for call in calls:
        call.condition = condition
    return calls


def as_words(array: np.ndarray) -> np.ndarray:
    """View an array [rows, ...] as [rows, words], so that a kernel which copies rows serves every type."""
    rows = array.reshape(len(array), -1)
    return rows.view(f"u{math.gcd(rows[0].nbytes, 8)}")


def _assembly(calls: list[Call]) -> Iterator[str]:
    """Yield the lines of a function that makes the calls, and returns 1 as soon as one fails."""
    yield "define i32 @run() {"
    for i, call in enumerate(calls):
        (address, parameters, result), fields = call.native()
        if call.condition is not None:
            yield f"%if{i} = {_load('i8', call.condition)}"
            yield f"switch i8 %if{i}, label %do{i} [i8 0, label %after{i}]\ndo{i}:"
        values = []
        for j, (kind, field) in enumerate(zip(parameters, fields, strict=True)):
            if _is_variable(field):
                yield f"%v{i}.{j} = {_load(kind, field)}"
                values.append(f"{kind} %v{i}.{j}")
            else:
                number = int(field) if kind.startswith("i") else f"0x{struct.pack('>d', field).hex()}"
                values.append(f"{kind} {number}")
        pointer = f"inttoptr (i64 {address} to {result} ({', '.join(parameters)})*)"
        instruction = f"call {result} {pointer}({', '.join(values)})"
        if result == "void":
            yield f"{instruction}\nbr label %after{i}"
        elif result == "i64":
            yield f"%object{i} = {instruction}\nswitch i64 %object{i}, label %after{i} [i64 0, label %failed]"
        else:
            yield f"%status{i} = {instruction}\nswitch i32 %status{i}, label %failed [i32 0, label %after{i}]"
        yield f"after{i}:"
    yield "ret i32 0\nfailed:\nret i32 1\n}"


def _load(kind: str, variable: np.ndarray) -> str:
    return f"load {kind}, {kind}* inttoptr (i64 {variable.ctypes.data} to {kind}*)"


@cache
def _compile(kernel: Any, types: tuple[Any, ...]) -> tuple[_Function, int]:
    """Compile or load a kernel for these types. Also return the size of its result."""
    kernel.compile(types)
    compiled = kernel.overloads[types]
    context, description = compiled.target_context, compiled.fndesc
    kinds = context.call_conv.get_function_type(description.restype, types).args
    parameters = ["i64" if isinstance(kind, ir.PointerType) else str(kind) for kind in kinds]
    function = _Function(compiled.library.get_pointer_to_function(description.llvm_func_name), parameters)
    return function, context.get_abi_sizeof(kinds[0].pointee)


def _is_variable(argument: Any) -> bool:
    return isinstance(argument, np.ndarray) and argument.ndim == 0


def _numba_type(argument: Any) -> Any:
    if isinstance(argument, Prefix):
        return typeof(argument.array)
    return from_dtype(argument.dtype) if _is_variable(argument) else typeof(argument)


def _fields(argument: Any) -> list[Any]:
    """Return the numbers that numba passes for an argument. An array's pointers to its owners are null."""
    if isinstance(argument, Prefix):
        array, length = argument
        return [0, 0, length, array.itemsize, array.ctypes.data, length, array.itemsize]
    if isinstance(argument, np.ndarray) and argument.ndim:
        return [
            0,
            0,
            argument.size,
            argument.itemsize,
            argument.ctypes.data,
            *argument.shape,
            *argument.strides,
        ]
    return [argument]
