"""The Numba decorators that all kernels use, so that they share one set of compiler options."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.registry import cpu_target

_SETTINGS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
_INLINE_SETTINGS: dict[str, Any] = {"_nrt": False, "forceinline": True}
_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def compile_cached(function: Callable[..., Any]) -> Any:
    """Compile `function` for calls from Python, and cache the machine code on disk.

    Numba checks only the defining file for changes, so the name of the cache entry includes a hash
    of all modules in that file's directory. The hash also covers the processor: Numba numbers an
    entry's files without a lock, so nodes that share a cache could load each other's code.
    """
    directory = Path(inspect.getfile(function)).parent
    sources = b"".join(path.read_bytes() for path in sorted(directory.glob("*.py")))
    processor = repr(cpu_target.target_context.codegen().magic_tuple()).encode()
    function.__qualname__ += "_" + hashlib.blake2b(sources + processor, digest_size=4).hexdigest()
    try:
        return numba.njit(cache=True, **_SETTINGS)(function)
    except RuntimeError:  # No cache directory is writable, as in a read-only container.
        return numba.njit(**_SETTINGS)(function)


def compile_inline(function: Callable[..., Any]) -> Any:
    """Compile `function` for inlining into other compiled code. It must not allocate memory.

    Reference counting is disabled, so threads that share an array do not contend for its counter.
    """
    return numba.njit(**_SETTINGS | _INLINE_SETTINGS | _NO_WRAPPERS)(function)
