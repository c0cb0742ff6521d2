"""UNC28 as a built-in graph, as two CSV files, and as those files with 30% of the groups blank.

    python -m benchmarks.own_files [--splits 5]

All three train with the `unc28` preset on the same splits.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import fairadj_jax
from fairadj_jax.datasets.schools import PROFILE_FIELDS, read_school
from fairadj_jax.io.tables import write_csv
from fairadj_jax.runs.folder import summarise

METRICS = ("auc", "ap", "dp_gap")


def through_files(graph: fairadj_jax.Graph, folder: Path, blank_share: float) -> fairadj_jax.Graph:
    rows = graph.node_ids.astype(int)
    columns = {field: codes[rows] for field, codes in read_school("unc28", None).profiles.items()}
    blank = np.random.default_rng(0).permutation(len(rows)) < blank_share * len(rows)
    columns["gender"] = np.where(blank, "", columns["gender"].astype(str))
    write_csv(folder / "nodes.csv", {"id": rows, **columns})
    write_csv(folder / "edges.csv", dict(zip(("source", "target"), rows[graph.edges.T], strict=True)))
    return fairadj_jax.read_graph(
        folder / "edges.csv", folder / "nodes.csv", "gender", categorical=PROFILE_FIELDS
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=5)
    num_splits = parser.parse_args().splits
    built_in = fairadj_jax.load_dataset("unc28")
    with tempfile.TemporaryDirectory() as scratch:
        graphs = {
            "built in": built_in,
            "CSV": through_files(built_in, Path(scratch), 0),
            "CSV, 30% blank": through_files(built_in, Path(scratch), 0.3),
        }
    for label, graph in graphs.items():
        models = [
            fairadj_jax.fit(graph, settings={"seed": seed}, preset="unc28") for seed in range(num_splits)
        ]
        summary = summarise([dict(model.metrics) for model in models])
        figures = (
            f"{key} {100 * summary['mean'][key]:.2f} ± {100 * summary['std'][key]:.2f}" for key in METRICS
        )
        print(f"{label:<16}{'  '.join(figures)}  {graph}", flush=True)


if __name__ == "__main__":
    main()
