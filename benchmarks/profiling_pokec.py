"""Why Pokec's accuracy stays near 72%, and what would give the 80% that the study's authors report.

    python -m benchmarks.profiling_pokec

It compares their label `bin_work_field` with another cut of their five fields of work.
"""

import dataclasses

import numpy as np

from fairadj_jax.config import load_config, resolve
from fairadj_jax.datasets.download import fetch
from fairadj_jax.datasets.users import load_users
from fairadj_jax.io.ids import NodeIndex
from fairadj_jax.io.tables import read_table
from fairadj_jax.profiling.task import ProfilingTask
from fairadj_jax.training.trial import Trial, split_seed

SPLITS = 5


def main() -> None:
    config = resolve(load_config("profiling_pokec", {"method": "gcn"}))
    users = load_users(config.data)
    table = read_table(fetch("pokec/catgcn.zip", None) / "users.csv")
    fields = table.numbers("work_field")[NodeIndex(table.text("user_id"), "Pokec").require(users.ids)]
    ages = users.behaviour.values_of_users().astype(int)
    for name, labels in {"bin_work_field": users.labels, "work_field ≥ 2": fields >= 2}.items():
        # Each age's commonest class among all users: no model that sees only the age can do better.
        lookup = np.maximum(labels @ ages, (1 - labels) @ ages).sum() / len(labels)
        task = ProfilingTask(dataclasses.replace(users, labels=labels.astype(np.int32)))
        outcomes = [task.run_split(config, i, Trial(split_seed(0, i))) for i in range(SPLITS)]
        accuracy = np.mean([outcome.metrics["accuracy"] for outcome in outcomes])
        print(f"{name}: the best table of ages {lookup:.1%}, gcn {accuracy:.1%}")


if __name__ == "__main__":
    main()
