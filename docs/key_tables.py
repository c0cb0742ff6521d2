"""Rewrites the tables of keys in configuration.md from the settings themselves: `make keys`."""

import re
from collections.abc import Mapping
from pathlib import Path

from fairadj_jax.config.schema import COMMON_SETTINGS, Schema
from fairadj_jax.config.setting import Setting
from fairadj_jax.runs.tasks import TASKS

PAGE = Path(__file__).with_name("configuration.md")
_SET_FOR_THE_USER = ("task", "preset", "own_method", "method_hash")
_AS_FOR_GCN = re.compile(r"(plain_gcn|catgcn)\.(links|max_item_users)")
_OF_ONE_NETWORK = re.compile(r"`\S+` for \w+, if that is unset\.")


def with_current_tables(page: str) -> str:
    """Each table stands between `<!-- keys: NAME -->` and `<!-- end -->`."""
    tables, shown = {"common": _tables(COMMON_SETTINGS, None)}, dict(COMMON_SETTINGS)
    for name, task in TASKS.items():
        own = {key: setting for key, setting in task.schema.settings.items() if shown.get(key) != setting}
        tables[name] = _tables(own, task.schema)
        shown |= own
    pattern = r"(<!-- keys: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda found: found[1] + tables[found[2]] + found[3], page, flags=re.DOTALL)


def _tables(settings: Mapping[str, Setting], schema: Schema | None) -> str:
    """One table for each set of methods that read the same keys."""
    methods = schema.methods if schema else {}
    tables: dict[str, list[list[str]]] = {}
    for key, setting in settings.items():
        readers = tuple(name for name, method in methods.items() if key in method.settings)
        is_repeat = _OF_ONE_NETWORK.fullmatch(setting.help) or _AS_FOR_GCN.fullmatch(key)
        if key not in _SET_FOR_THE_USER and not is_repeat:
            default = _late_defaults(key, readers, schema) if schema and setting.default is None else None
            row = [f"`{key}`", default or _shown(setting.default), _meaning(setting)]
            title = "the method that the key names" if key.split(".")[0] in readers else ", ".join(readers)
            tables.setdefault(title, [["Key", "Default", "Meaning"], ["---"] * 3]).append(row)
    return "\n".join(
        f"### For {title}\n\n" * bool(title) + "".join(f"| {' | '.join(row)} |\n" for row in rows)
        for title, rows in tables.items()
    )


def _meaning(setting: Setting) -> str:
    """With the choices, unless it names them all."""
    choices = setting.choices or ()
    if all(f"`{choice}`" in setting.help for choice in choices):
        return setting.help
    return f"{setting.help} One of {', '.join(choices)}."


def _late_defaults(key: str, readers: tuple[str, ...], schema: Schema) -> str:
    """The usual value, then each method's that differs from it."""
    by_value: dict[str, list[str]] = {}
    for name in readers or schema.methods:
        by_value.setdefault(_shown(schema.resolved({"method": name})[key]), []).append(name)
    usual, *others = sorted(by_value, key=lambda value: -len(by_value[value]))
    return "; ".join(
        filter(None, [usual, *(f"{', '.join(by_value[value])}: {value}" for value in others if value)])
    )


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        value = ",".join(value)
    return "" if value is None else f"`{value:g}`" if isinstance(value, float) else f"`{value}`"


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text("utf-8")), "utf-8")
