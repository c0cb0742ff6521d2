"""JAX's cache of compiled steps, which lets a second command start at once."""

import contextlib
import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from fairadj_jax.io import files

_UNREADABLE = re.compile(r"Error reading persistent compilation cache entry for '([^'/]+)'")


def keep_compilations() -> None:
    """Cache compiled steps in the user's cache folder, unless they chose another or it is read-only."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = files.cache_folder() / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return
    jax.config.update("jax_compilation_cache_dir", os.fspath(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    jax.config.update("jax_compilation_cache_max_size", 2**30)


@contextlib.contextmanager
def replacing_damaged_entries() -> Iterator[None]:
    """JAX warns of an entry that it cannot read, and compiles, but never writes over it."""
    with warnings.catch_warnings():
        show = warnings.showwarning

        def remove_or_show(message: Warning | str, *details: Any, **more: Any) -> None:
            if not (unreadable := _UNREADABLE.match(str(message))):
                return show(message, *details, **more)
            for entry in Path(jax.config.values["jax_compilation_cache_dir"]).glob(f"{unreadable[1]}-*"):
                entry.unlink(missing_ok=True)
            return None

        warnings.showwarning = remove_or_show
        warnings.filterwarnings("always", _UNREADABLE.pattern)
        yield
