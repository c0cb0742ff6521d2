"""A whole split of FairAdj and FairAdj+ beside 200 steps of PyTorch Geometric's VGAE.

    python -m benchmarks.versus_pyg [--graphs cora unc28 berkeley13_full]

Each row has a process of its own and no compilation cache. Our times include the split, the layout and
the evaluation; PyG's are its training steps alone.
"""

import argparse
import statistics
from functools import partial
from typing import Any, NamedTuple

from benchmarks.measure import in_new_process, median_seconds, peak_gigabytes, timed
from fairadj_jax.cli.terminal import print_table
from fairadj_jax.config import load_config, resolve
from fairadj_jax.data.splits import Split
from fairadj_jax.metrics.ranking import roc_auc
from fairadj_jax.runs import experiment
from fairadj_jax.training.trial import Trial

FURTHER_SPLITS = 5
OURS = {
    "FairAdj, exact": {"utility.loss": "exact"},
    "FairAdj, sampled": {"utility.loss": "sampled"},
    "FairAdj+": {"method": "fairadj_plus"},
}
# PyG takes seconds for a step here, so one step is compared.
BY_THE_STEP = ("berkeley13_full",)


class Row(NamedTuple):
    seconds: float
    gigabytes: float
    compiling: float | None = None
    auc: float | None = None


def our_split(preset: str, overrides: dict[str, Any]) -> Row:
    config = resolve(load_config(preset, overrides))
    task = experiment.load_task(config)
    first, outcome = timed(partial(task.run_split, config, 0, Trial(0)))
    splits = range(1, 1 + FURTHER_SPLITS)
    further = statistics.median(timed(partial(task.run_split, config, i, Trial(i)))[0] for i in splits)
    return Row(further, peak_gigabytes(), first - further, outcome.metrics["auc"])


def our_step(preset: str) -> Row:
    from benchmarks.steps import seconds_per_step, vgae_on

    return Row(seconds_per_step(*vgae_on(_first_split(preset).train, "sampled")), peak_gigabytes())


def pyg_split(preset: str) -> Row:
    from benchmarks.pyg_vgae import Trainer

    split = _first_split(preset)
    Trainer(split.train, 0).step()
    trainer = Trainer(split.train, 0)
    seconds, _ = timed(lambda: [trainer.step() for _ in range(200)])
    return Row(seconds, peak_gigabytes(), auc=roc_auc(split.labels, trainer.fitted().scores(split.pairs)))


def pyg_step(preset: str) -> Row:
    from benchmarks.pyg_vgae import Trainer

    return Row(median_seconds(Trainer(_first_split(preset).train, 0).step, 3), peak_gigabytes())


def _first_split(preset: str) -> Split:
    config = resolve(load_config(preset))
    return experiment.load_task(config).split(config, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["cora", "unc28", *BY_THE_STEP])
    for preset in parser.parse_args().graphs:
        if preset in BY_THE_STEP:
            rows = {"PyG, a step": in_new_process(pyg_step, preset)}
            rows["a sampled step"] = in_new_process(our_step, preset)
        else:
            rows = {"PyG, 200 steps": in_new_process(pyg_split, preset)}
            rows |= {name: in_new_process(our_split, preset, overrides) for name, overrides in OURS.items()}
        theirs = next(iter(rows.values())).seconds
        cells = (
            [
                name,
                f"{row.seconds:.3f}",
                f"{theirs / row.seconds:.1f}×",
                "" if row.compiling is None else f"{row.compiling:.1f}",
                f"{row.gigabytes:.2f}",
                "" if row.auc is None else f"{100 * row.auc:.1f}",
            ]
            for name, row in rows.items()
        )
        print_table([preset, "seconds", "speed", "compiling, s", "peak GB", "AUC, split 0"], cells)
        print(flush=True)


if __name__ == "__main__":
    main()
