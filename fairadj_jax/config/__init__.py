"""Configs: a task's defaults, a preset on top, overrides on top of that, then placeholders resolved.

A task is a module here with a `SETTINGS` table and `late_defaults(values)`, and perhaps `ONLY_FOR`.
"""

import importlib
import runpy
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ml_collections import ConfigDict, FrozenConfigDict

from fairadj_jax.config.common import COMMON_SETTINGS
from fairadj_jax.config.setting import Setting
from fairadj_jax.errors import InputError, suggestion

_TASKS = ("links", "profiling")


def default_config(task: str = "links") -> ConfigDict:
    """What a preset's `get_config` starts from."""
    return _nested({key: setting.default for key, setting in settings_of(task).items()})


def load_config(name_or_path: str | Path | None, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """A preset or a config file, with overrides such as `{"fair.steps": "5"}` applied and checked."""
    if name_or_path is None:
        raise InputError(f"--config is needed: a config file or one of {', '.join(preset_names())}.")
    path = config_path(name_or_path)
    preset = run_config_file(path, "get_config")
    if not isinstance(preset, ConfigDict | Mapping):
        raise InputError(f"{path}: get_config() must return a ConfigDict.")
    return override(flatten(preset) | {"preset": path.stem}, overrides or {})


def override(config: ConfigDict | Mapping[str, Any], overrides: Mapping[str, Any]) -> ConfigDict:
    """A checked copy with these dotted keys changed. Keys that `config` lacks take their defaults."""
    values = flatten(config)
    settings = settings_of(values.get("task", "links"))
    values = {key: setting.default for key, setting in settings.items()} | values | dict(overrides)
    for key in values.keys() - settings.keys():
        raise InputError(f"Unknown setting {key}.{suggestion(key, settings)}")
    return _nested({key: settings[key].parse(key, value) for key, value in values.items()})


def resolve(config: ConfigDict) -> FrozenConfigDict:
    """Fill the placeholders for the chosen method, and freeze."""
    values = flatten(override(config, {}))
    late = _task_module(values["task"]).late_defaults(values)
    return FrozenConfigDict(_nested(values | {key: late[key] for key in late if values[key] is None}))


def result_settings(config: ConfigDict | Mapping[str, Any]) -> dict[str, Any]:
    """The dotted keys that shape this method's results. One newer than a stored config is at its default."""
    values = flatten(config)
    readers = getattr(_task_module(values["task"]), "ONLY_FOR", {})
    others = tuple(prefix for prefix, methods in readers.items() if values["method"] not in methods)
    return {
        key: tuple(value) if isinstance(value := values.get(key, setting.default), list) else value
        for key, setting in settings_of(values["task"]).items()
        if setting.shapes_results and not key.startswith(others)
    }


def settings_of(task: str) -> dict[str, Setting]:
    own_settings = _task_module(task).SETTINGS
    return (
        {"task": Setting(str, task, "Set by the preset.", choices=(task,))} | COMMON_SETTINGS | own_settings
    )


def flatten(config: ConfigDict | Mapping[str, Any]) -> dict[str, Any]:
    flat = {}
    for key, value in config.items():
        if isinstance(value, ConfigDict | Mapping):
            flat.update({f"{key}.{inner}": item for inner, item in flatten(value).items()})
        else:
            flat[key] = value
    return flat


def presets_folder() -> Path:
    """configs/ in a checkout; the build copies it into the package."""
    package = Path(__file__).resolve().parents[1]
    return package / "presets" if (package / "presets").is_dir() else package.parent / "configs"


def preset_names() -> list[str]:
    return sorted(path.stem for path in presets_folder().glob("*.py"))


def config_path(name_or_path: str | Path) -> Path:
    path = Path(name_or_path)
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


def _task_module(task: str) -> ModuleType:
    if task not in _TASKS:
        raise InputError(f"task must be one of {', '.join(_TASKS)}, not {task!r}.")
    return importlib.import_module(f"fairadj_jax.{task}.settings")


def _nested(values: Mapping[str, Any]) -> ConfigDict:
    tree: dict[str, Any] = {}
    for key, value in values.items():
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = value
    # `Setting.parse` checks types, with a better message than ml-collections gives.
    return ConfigDict(tree, type_safe=False)
