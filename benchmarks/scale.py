"""Time, peak memory and AUC of whole runs, from UNC28 up to a generated graph of a million nodes.

    python -m benchmarks.scale [--nodes 1000000] [--method fairadj]

The generated graphs have 10 edges a node, power-law degrees and a hub that knows a tenth of the nodes.
"""

import argparse
import time
from functools import partial
from typing import Any

import numpy as np

from benchmarks.measure import in_new_process, peak_gigabytes, timed
from fairadj_jax.config import load_config, resolve
from fairadj_jax.data.synthetic import planted_graph
from fairadj_jax.links.task import LinkTask
from fairadj_jax.runs import experiment
from fairadj_jax.training.trial import Trial


def measure(
    label: str, preset: str, overrides: dict[str, Any], num_nodes: int | None = None
) -> dict[str, float]:
    """Prints a line, and returns the median seconds per step of each phase."""
    config = resolve(load_config(preset, {**overrides, "lists.k": 0}))
    if num_nodes is None:
        task = experiment.load_task(config)
    else:
        task = LinkTask(planted_graph(num_nodes, 10 * num_nodes, hub_degree=num_nodes // 10))
    times: list[float] = []
    trial = Trial(report=lambda _: times.append(time.perf_counter()))
    seconds, outcome = timed(partial(task.run_split, config, 0, trial))

    history = outcome.fitted.history
    per_step, phases = np.diff(times) / np.diff(history["step"]), history["phase"][1:]
    medians = {phase: float(np.median(per_step[phases == phase])) for phase in ("utility", "fairness")}
    steps = ", ".join(f"{phase} step {1e3 * median:.0f} ms" for phase, median in medians.items())
    peak, auc = peak_gigabytes(), 100 * outcome.metrics["auc"]
    print(f"{label}: {seconds:.0f} s, {steps}, peak {peak:.2f} GB, AUC {auc:.1f}", flush=True)
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--method", choices=("fairadj", "fairadj_plus"), default="fairadj")
    options = parser.parse_args()
    method = {"method": options.method}
    in_new_process(measure, "unc28", "unc28", method)
    if options.method == "fairadj":
        one_exact_round = {"data.features": "none", "utility.loss": "exact", "rounds": 1}
        in_new_process(measure, "pubmed, one exact round", "pubmed", one_exact_round)
    small, large = (
        in_new_process(measure, f"generated, {size:,} nodes", "custom", method, size)
        for size in (options.nodes // 10, options.nodes)
    )
    for phase in small:
        print(f"At ten times the size, a {phase} step takes {large[phase] / small[phase]:.1f} times as long.")


if __name__ == "__main__":
    main()
