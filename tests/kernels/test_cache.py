"""Whatever becomes of the cache on disk, a kernel gives the right answer."""

import errno

import numba
import numpy as np
import pytest
from numba.core import caching

from paribus.kernels.compile.jit import Ints, Kernel, _digest

DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "a block zeroed": lambda content: content[:200] + bytes(300) + content[500:],
}


def triple(cells: Ints) -> None:
    cells[0] *= 3


def start():
    """Use the kernel as a new process would, and say where it came from."""
    kernel, cells = Kernel(triple), np.array([5], np.int64)
    kernel(cells)
    assert cells[0] == 15
    return "cache" if kernel._compiled.cache_hits else "compiler"


def failing(code):
    def fail(*_):
        raise OSError(code, "refused")

    return fail


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    yield tmp_path
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_costs_one_compilation(folder, suffix, damage):
    assert start() == "compiler"
    (file,) = folder.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [start(), start()] == ["compiler", "cache"]


def test_a_full_disk(folder, monkeypatch):
    with monkeypatch.context() as full:
        full.setattr(caching.IndexDataCacheFile, "_save_data", failing(errno.ENOSPC))
        assert start() == "compiler"
    assert [start(), start()] == ["compiler", "cache"]


def test_no_writable_folder(folder, monkeypatch):
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", failing(errno.EACCES))
    assert [start(), start()] == ["compiler", "compiler"]


def test_a_kernel_is_stamped_with_what_it_imports_from_other_folders(tmp_path):
    sources = {
        "upper/kernel.py": "from ..lower import (\n    helper,\n)\n",
        "lower/helper.py": "from .constants import SIZE\n",
        "lower/constants.py": "SIZE = 1\n",
        "lower/unused.py": "",
    }

    def stamp(**edits):
        root = tmp_path / "-".join(["sources", *edits])
        for name, text in sources.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(edits.get((root / name).stem, text))
        return _digest(frozenset([root / "upper/kernel.py"]))

    assert stamp(unused="SIZE = 2\n") == stamp() != stamp(constants="SIZE = 2\n")
