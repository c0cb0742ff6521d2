"""What repair gains and costs on pairs that the map has not seen.

    fairadj train --config=cora --config.method=vgae --workdir=runs/cora
    python -m benchmarks.repair runs/cora

The test pairs of split 0 are halved at random, again and again: one half fits the map, the other is audited.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from fairadj_jax import Statistics, audit_scores, fit_score_map

SHOWN = ("auc", "rank_dp_gap", "fnr_gap")


def held_out_figures(run: Path, degree: float, seed: int) -> dict[str, float]:
    scored = pd.read_csv(run / "split_000/test_scores.csv", dtype={"source": str, "target": str})
    fitting = np.random.default_rng(seed).permutation(len(scored)) % 2 == 0
    repaired = fit_score_map(scored[fitting], run, degree=degree).apply(scored[~fitting], run)
    figures = {key: repaired.after[key] for key in SHOWN}
    if degree == 1:
        gap = audit_scores(repaired.table, run, statistics=Statistics(draws=200)).metrics["rank_dp_gap"]
        figures |= {"chance": gap.chance, "within_twice": float(gap.value <= 2 * gap.chance)}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--halvings", type=int, default=20)
    options = parser.parse_args()
    for run in options.runs:
        means = {
            degree: pd.DataFrame(
                held_out_figures(run, degree, seed) for seed in range(options.halvings)
            ).mean()
            for degree in (0, 0.5, 1)
        }
        print(run, (100 * pd.DataFrame(means).T).rename_axis("degree").round(1), sep="\n")


if __name__ == "__main__":
    main()
