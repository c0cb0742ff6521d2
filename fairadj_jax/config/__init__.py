"""The front door to configs: a task's defaults, then a preset, then overrides, then placeholders resolved."""

from pathlib import Path
from typing import Any

from ml_collections import ConfigDict, FrozenConfigDict

from fairadj_jax.config.presets import config_path, preset_names, presets_folder, run_config_file
from fairadj_jax.config.schema import Schema, Values, flatten
from fairadj_jax.config.setting import Setting
from fairadj_jax.errors import InputError, option

__all__ = [
    "config_path",
    "default_config",
    "flatten",
    "load_config",
    "override",
    "preset_names",
    "presets_folder",
    "resolve",
    "result_settings",
    "run_config_file",
    "settings_of",
]


def default_config(task: str = "links") -> ConfigDict:
    """What a preset's `get_config` starts from."""
    return override({"task": task}, {})


def load_config(name_or_path: str | Path | None, overrides: Values | None = None) -> ConfigDict:
    """A preset or a config file, with overrides such as `{"fair.steps": "5"}` applied and checked."""
    if name_or_path is None:
        raise InputError(
            f"{option('config')} is needed: a config file or one of {', '.join(preset_names())}."
        )
    path = config_path(name_or_path)
    preset = run_config_file(path, "get_config")
    if not hasattr(preset, "items"):
        raise InputError(f"{path}: get_config() must return a ConfigDict.")
    return override(flatten(preset) | {"preset": path.stem}, overrides or {})


def override(config: ConfigDict | Values, overrides: Values) -> ConfigDict:
    """A checked copy with these dotted keys changed. Keys that `config` lacks take their defaults."""
    return _schema(config).checked({**flatten(config), **overrides})


def resolve(config: ConfigDict) -> FrozenConfigDict:
    """Fill the placeholders for the chosen method, and freeze."""
    return _schema(config).resolved(flatten(config))


def result_settings(config: ConfigDict | Values) -> dict[str, Any]:
    """The dotted keys that shape this method's results."""
    return _schema(config).identity(flatten(config))


def settings_of(task: str) -> dict[str, Setting]:
    return dict(_schema({"task": task}).settings)


def _schema(config: ConfigDict | Values) -> Schema:
    from fairadj_jax.runs.tasks import task_of

    return task_of(config).schema
