"""Numba's cache on disk, made to outlast a full disk and a damaged file. Either costs one compilation."""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.serialize import dumps

__all__ = ["cache_for"]


def cache_for(function: Any) -> Any:
    """Beside the source, or else in the user's cache folder, or else nowhere."""
    try:
        return _Cache(function)
    except (RuntimeError, OSError):
        return NullCache()


class _Checksummed(CompileResultCacheImpl):
    """Damaged machine code would load, and then crash or give wrong numbers."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        content = dumps(super().reduce(compiled))
        return zlib.crc32(content), content

    def rebuild(self, context: Any, payload: tuple[int, bytes]) -> Any:
        checksum, content = payload
        return super().rebuild(context, pickle.loads(content)) if zlib.crc32(content) == checksum else None


class _Cache(FunctionCache):
    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # Numba's own first loads its whole library and SciPy's BLAS, which only compiling needs: 0.3 s.
            return self._load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(signature, compiled)
