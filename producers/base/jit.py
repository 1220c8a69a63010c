"""numba's `njit(cache=True)`, with a cache that cannot go stale, and a faster start."""

import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.runtime.nrt import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

BARE: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
"""For kernels that allocate nothing: passing an array then costs no reference counting."""


def compiled(function: Function) -> Function:
    """Let kernels call `function`, inlined. It stays an ordinary Python function too."""
    register_jitable(forceinline=True, **BARE)(function)
    return function


def cached_jit(function: Function, **options: Any) -> Function:
    """For functions of plain loops and arithmetic: no text, hashing or linear algebra.

    numba compiles in the constants and functions of other modules, but notices only when the
    function's own file changes. It names a cache after the function, so the name gets a digest.

    Before numba reads its cache it imports its whole compiler, and scipy.linalg, which takes
    longer than all the rest of a short command. Such functions need only numba's runtime. That
    reaches below numba's public interface; if it changes, the start is merely slow again.
    """
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    digest = zlib.crc32(b"\0".join(_inputs([sys.modules[function.__module__], *enclosed], set())))
    function.__qualname__ += f".{digest:08x}"
    dispatcher: Any = numba.njit(cache=True, **options)(function)
    cache: Any = getattr(dispatcher, "_cache", None)
    if hasattr(cache, "_load_overload"):

        def load(signature: object, context: object) -> object:
            rtsys.initialize(context)
            try:
                return cache._load_overload(signature, context)
            except OSError:
                return None

        cache.load_overload = load
    return cast(Function, dispatcher)


def entry_point(function: Any, *arguments: Any) -> Any:
    """`function`, compiled. A dtype stands for a contiguous array of it; no call is checked."""
    types = (numba.from_dtype(a)[::1] if isinstance(a, np.dtype) else a for a in arguments)
    return cached_jit(function, **BARE).compile(tuple(types))


def _inputs(values: list[Any], seen: set[ModuleType]) -> Iterator[bytes]:
    """All that a kernel could have compiled in: constants, and our modules with their own."""
    for value in values:
        if isinstance(value, np.ndarray):
            yield value.tobytes()
        elif isinstance(value, int | float | complex | np.generic | np.dtype):
            yield repr(value).encode()
        elif isinstance(value, tuple):
            yield from _inputs(list(value), seen)
        elif hasattr(value, "__code__") and value.__module__ in sys.modules:
            yield from _inputs([sys.modules[value.__module__]], seen)
        elif _is_our_module(value) and value not in seen:
            seen.add(value)
            yield Path(value.__file__).read_bytes()
            yield from _inputs(list(vars(value).values()), seen)


def _is_our_module(value: object) -> bool:
    """Not a package, whose contents depend on what has been imported so far."""
    ours = isinstance(value, ModuleType) and value.__name__.startswith(("pipeline.", "producers."))
    return ours and not hasattr(value, "__path__")
