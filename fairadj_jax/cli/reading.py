"""The flags with which `audit` and `repair` find the groups and the columns."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path

from absl.flags import DEFINE_bool, DEFINE_list, DEFINE_string, FlagValues

from fairadj_jax.audit import ReadOptions
from fairadj_jax.errors import InputError


def define_reading(flags: FlagValues) -> None:
    DEFINE_string("nodes", None, "The node table.", flags)
    DEFINE_list("sensitive", None, "The column of the groups; several are crossed.", flags)
    DEFINE_string("run", None, "A run folder, whose groups replace --nodes and --sensitive.", flags)
    DEFINE_string("links", None, "The true links, for the recall of lists.", flags)
    DEFINE_bool("directed", False, "A true link holds from its source to its target only.", flags)
    for name, holds in {
        "source": "each pair's first node, or each list's user",
        "target": "each pair's second node, or the node recommended",
        "score": "the scores",
        "label": "the true labels",
        "rank": "the ranks, lowest first",
        "node_id": "the ids in the node table",
    }.items():
        DEFINE_string(name, None, f"The column of {holds}.", flags)
    DEFINE_list("bins", [], "Cut points for a numeric sensitive column.", flags)
    DEFINE_list("unknown_groups", [], "Codes that mean an unknown group.", flags)
    DEFINE_bool("drop_unknown_nodes", False, "Leave out rows that name a node not in --nodes.", flags)
    DEFINE_bool("json", False, "Print JSON, with unrounded fractions.", flags)


def reading_from(flags: FlagValues) -> ReadOptions:
    names = [field.name for field in dataclasses.fields(ReadOptions)]
    return ReadOptions(**{name: getattr(flags, name) for name in names if name in flags})


def nodes_from(flags: FlagValues) -> str:
    if bool(flags.nodes) == bool(flags.run):
        raise InputError(
            "Say where the groups are: either --nodes=FILE with --sensitive=COLUMN, or --run=DIR."
        )
    if flags.run and not Path(flags.run).is_dir():
        raise InputError(f"--run: {flags.run} is not a folder.")
    return flags.nodes or flags.run


def refuse_idle(flags: FlagValues, names: Iterable[str], mode: str) -> None:
    """A flag that does nothing must not look as if it had been obeyed."""
    for name in names:
        if flags[name].present:
            raise InputError(f"--{name.replace('_', '-')} has no effect with --{mode}.")


def refuse_overwriting(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    read = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, outputs):
        if os.path.realpath(path) in read:
            raise InputError(
                f"{path} is one of this command's other files, and would be lost. Write elsewhere."
            )
        read.add(os.path.realpath(path))
