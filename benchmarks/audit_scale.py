"""Time and peak memory of the whole `fairadj audit` process on generated files of two sizes.

python -m benchmarks.audit_scale [--lists]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import whole_process
from fairadj_jax.data.synthetic import planted_graph
from fairadj_jax.io.tables import write_csv


def write_files(folder: Path, num_rows: int) -> None:
    rng = np.random.default_rng(0)
    graph = planted_graph(num_rows // 10, num_rows)
    labels = rng.integers(2, size=num_rows)
    scores = 1 / (1 + np.exp(1 - 2 * labels + rng.normal(size=num_rows)))
    write_csv(folder / "nodes.csv", {"id": graph.node_ids, "group": graph.groups})
    sources, targets = rng.permutation(graph.edges).T
    write_csv(folder / "scores.csv", {"source": sources, "target": targets, "label": labels, "score": scores})
    users, ranks = np.divmod(np.arange(num_rows), 10)
    shown = rng.integers(graph.num_nodes, size=num_rows)
    write_csv(folder / "lists.csv", {"source": users, "rank": ranks + 1, "target": shown})


def measure(folder: Path, kind: str) -> tuple[float, float]:
    """Seconds and gigabytes."""
    flags = [
        f"--{kind}={folder / kind}.csv",
        f"--nodes={folder / 'nodes.csv'}",
        "--sensitive=group",
        "--json",
    ]
    return whole_process(sys.executable, "-m", "fairadj_jax", "audit", *flags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lists", action="store_true", help="audit lists of 10 in place of scored pairs")
    kind = "lists" if parser.parse_args().lists else "scores"
    for num_rows in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as scratch:
            write_files(Path(scratch), num_rows)
            seconds, gigabytes = measure(Path(scratch), kind)
        print(f"{kind}, {num_rows:>9,} rows: {seconds:5.1f} s, {gigabytes:.2f} GB")


if __name__ == "__main__":
    main()
