"""Finding a preset or a user's config file, and running it."""

import os
import runpy
from pathlib import Path
from typing import Any

from fairadj_jax.errors import InputError, suggestion


def presets_folder() -> Path:
    """configs/ in a checkout; the build copies it into the package."""
    package = Path(__file__).resolve().parents[1]
    return package / "presets" if (package / "presets").is_dir() else package.parent / "configs"


def preset_names() -> list[str]:
    return sorted(path.stem for path in presets_folder().glob("*.py"))


def config_path(name_or_path: str | Path) -> Path:
    path = Path(os.path.expanduser(name_or_path))  # noqa: PTH111 (Path.expanduser raises on ~old.py.)
    if path.suffix == ".py" and path.is_file():
        return path
    if str(name_or_path) in preset_names():
        return presets_folder() / f"{name_or_path}.py"
    hint = suggestion(path.stem, preset_names()) or f" The presets are {', '.join(preset_names())}."
    raise InputError(f"{name_or_path} is neither a preset nor a Python config file.{hint}")


def run_config_file(path: Path, function: str) -> Any:
    """What `function()` in the user's Python file returns."""
    try:
        namespace = runpy.run_path(str(path))
        if function not in namespace:
            raise InputError(f"it defines no {function}().")
        return namespace[function]()
    except Exception as error:
        raise InputError(f"{path} cannot be used: {' '.join(str(error).split())}") from error
