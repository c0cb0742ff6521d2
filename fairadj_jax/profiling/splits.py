"""Splits as files: `fairadj split` writes what `data.splits` reads."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from fairadj_jax.data.users import UNKNOWN_LABEL, Parts, Users
from fairadj_jax.errors import InputError, notice
from fairadj_jax.io.ids import NodeIndex
from fairadj_jax.io.tables import read_table

_ID_NAMES = ("id", "user_id", "user", "node_id", "node")


def node_tables(users: Users) -> dict[str, Mapping[str, Any]]:
    """All that a model may see, and the groups. Labels are in each split's own tables."""
    behaviour, ids = users.behaviour, users.ids.astype(object)
    entries = behaviour.features(scaled=False).tocoo()
    names = np.array([*behaviour.values, *behaviour.numbers], object)
    sources, targets = sparse.triu(behaviour.friends, format="csr").nonzero()
    return {
        "nodes": {"id": ids, "group": np.array([*users.group_names, ""])[users.groups]},
        "features": {"id": ids[entries.row], "feature": names[entries.col], "value": entries.data},
        "edges": {"source": ids[sources], "target": ids[targets]},
    }


def split_tables(users: Users, parts: Parts) -> dict[str, Mapping[str, Any]]:
    classes = np.array(users.class_names)
    return {
        name: {"id": users.ids[members], "label": classes[users.labels[members]]}
        for name, members in zip(Parts._fields, map(np.sort, parts), strict=True)
    }


def read_splits(folder: Path, users: Users) -> tuple[list[Parts], dict[str, str]]:
    """The splits in `split_000`, `split_001`, ..., or the one in `folder` itself; and their files' hashes."""
    numbered = (folder / f"split_{index:03d}" for index in itertools.count())
    index = NodeIndex(users.ids, f"the users of {users.name}")
    splits, hashes = [], {}
    for number, path in enumerate(list(itertools.takewhile(Path.is_dir, numbered)) or [folder]):
        members = {}
        for part in Parts._fields:
            members[part], hashes[f"split_{number:03d}/{part}"] = _read_part(
                path / f"{part}.csv", index, users
            )
        for first, second in itertools.combinations(members, 2):
            if (both := np.intersect1d(members[first], members[second])).size:
                raise InputError(
                    f"{path}: {len(both):,} user(s) are in both {first}.csv and {second}.csv, such as "
                    f"{str(users.ids[both[0]])!r}. Each user belongs to one part at most."
                )
        # Tuning scores the first training users, so their order must not follow the file's.
        members["train"] = np.random.default_rng(number).permutation(members["train"])
        splits.append(Parts(**members))
    return splits, hashes


def _read_part(path: Path, index: NodeIndex, users: Users) -> tuple[np.ndarray, str]:
    if not path.is_file():
        raise InputError(
            f"data.splits: there is no {path}. The folder, or each of its split_000, split_001, ..., "
            "holds train.csv, validation.csv and test.csv, which list users in a column `id`."
        )
    table = read_table(path, expect=_ID_NAMES, allow_empty=True)
    _, positions = index.locate(table, [table.find(None, _ID_NAMES) or table.columns[0]])
    members = np.unique(positions)
    labelled = members[users.labels[members] != UNKNOWN_LABEL]
    if len(labelled) < len(members):
        notice(f"{path}: left out {len(members) - len(labelled):,} user(s) who have no label.")
    return labelled, str(table.sha256)
