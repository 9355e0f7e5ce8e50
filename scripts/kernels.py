"""Compile the Numba kernels ahead of their first use: python scripts/kernels.py compile | record

A run compiles each kernel when it first calls it, one at a time. `compile` fills the same cache from another process,
in reverse order, so the two meet halfway. `record` runs the demo, and lists the signatures that it used.
An outdated list costs only time.
"""

import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from numba import from_dtype, types
from numba.core import registry
from numba.core.errors import NumbaError

from whyrec.util.garbage_collector import tune_garbage_collector

SIGNATURES_PATH = Path(__file__).with_name("kernel_signatures.jsonl")


class UnsupportedTypeError(Exception):
    """The Numba type has no JSON encoding."""


def encode_type(numba_type):
    """Return a scalar type as its name, an array as "dtype dimensions layout access", and a tuple as a list."""
    if isinstance(numba_type, types.Array):
        access = "writable" if numba_type.mutable else "readonly"
        return f"{encode_type(numba_type.dtype)} {numba_type.ndim} {numba_type.layout} {access}"
    if isinstance(numba_type, types.Record):
        return ",".join(f"{name}={encode_type(field_type)}" for name, field_type in numba_type.members)
    if isinstance(numba_type, types.BaseNamedTuple):
        tuple_class = numba_type.instance_class
        return {f"{tuple_class.__module__}:{tuple_class.__qualname__}": list(map(encode_type, numba_type))}
    if isinstance(numba_type, types.BaseTuple):
        return list(map(encode_type, numba_type))
    if isinstance(numba_type, types.Number | types.Boolean) and not isinstance(numba_type, types.Literal):
        return "boolean" if numba_type == types.boolean else numba_type.name
    raise UnsupportedTypeError(numba_type)


def decode_type(encoded):
    if isinstance(encoded, dict):
        ((class_name, members),) = encoded.items()
        return types.BaseTuple.from_types(list(map(decode_type, members)), resolve_name(class_name))
    if isinstance(encoded, list):
        return types.BaseTuple.from_types(list(map(decode_type, encoded)))
    if " " in encoded:
        dtype, dimension_count, layout, access = encoded.split()
        return types.Array(decode_type(dtype), int(dimension_count), layout, readonly=access == "readonly")
    if "=" in encoded:  # a record, whose fields are assumed to have no padding
        return from_dtype(np.dtype([tuple(field.split("=")) for field in encoded.split(",")]))
    return getattr(types, encoded)


def compile_kernels(lines):
    """Compile the signatures in `lines`, from the last to the first. Return the names of the outdated entries."""
    outdated_names = []
    for name, *argument_types in map(json.loads, reversed(lines)):
        try:
            resolve_name(name).compile(tuple(map(decode_type, argument_types)))
        except (AttributeError, ImportError, TypeError, NumbaError):
            outdated_names.append(name)
    return outdated_names


def record_signatures():
    """Run the demo, and return a line for each signature with which Python called a kernel, in order."""
    from whyrec.cli.running import demo

    lines = []
    compile_for_arguments = registry.CPUDispatcher._compile_for_args

    def compile_and_record(dispatcher, *arguments):
        name = f"{dispatcher.py_func.__module__}:{dispatcher.py_func.__qualname__}"
        with suppress(UnsupportedTypeError):  # the run compiles that kernel itself
            lines.append(json.dumps([name, *(encode_type(dispatcher.typeof_pyval(each)) for each in arguments)]))
        return compile_for_arguments(dispatcher, *arguments)

    registry.CPUDispatcher._compile_for_args = compile_and_record
    with tempfile.TemporaryDirectory() as output_directory:
        demo(out=output_directory, train=False)
    return list(dict.fromkeys(lines))


if __name__ == "__main__":
    tune_garbage_collector()
    if sys.argv[1:] == ["record"]:
        SIGNATURES_PATH.write_text("".join(f"{line}\n" for line in record_signatures()))
    elif sys.argv[1:] == ["compile"]:
        if names := compile_kernels(SIGNATURES_PATH.read_text().splitlines()):
            print(f"Run `make kernel-signatures`, as these have changed: {', '.join(names)}", file=sys.stderr)
    else:
        sys.exit(__doc__)
