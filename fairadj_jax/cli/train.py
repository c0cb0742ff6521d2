"""Train a method on each split of a graph, print its metrics, and keep everything in a run folder.

  fairadj train --config=unc28 --config.fair.steps=5 --config.num_splits=20 --workdir=runs/unc28
  fairadj train --config=custom --config.data.edges=e.csv --config.data.nodes=n.csv \\
      --config.data.sensitive=gender

The same command on the same folder goes on from where it stopped. With --require-limits the exit
status is 3 unless every limit is met on every split; the folder is kept either way.
"""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from absl import flags as absl_flags
from absl.flags import FlagValues
from ml_collections import ConfigDict

from fairadj_jax.cli.flags import config_from, define_config, overrides_from, refuse_arguments
from fairadj_jax.cli.terminal import print_table, printable, progress_bar
from fairadj_jax.config import flatten, notice_unread, override, resolve
from fairadj_jax.errors import InputError
from fairadj_jax.io import files
from fairadj_jax.metrics.table import in_percent
from fairadj_jax.report.limits import are_met, overall
from fairadj_jax.report.study.caveats import Caveats
from fairadj_jax.report.study.published import published_beside
from fairadj_jax.report.study.run_summary import Splits, remarks, summary_blocks
from fairadj_jax.runs import experiment
from fairadj_jax.runs.folder import RunFolder, summarise


def define(flags: FlagValues) -> None:
    define_config(flags)
    absl_flags.DEFINE_string("workdir", None, "The run folder; else runs/<preset>-<hash>.", flags)
    absl_flags.DEFINE_bool("json", False, "Print the metrics as JSON, in place of a table.", flags)
    absl_flags.DEFINE_bool("require_limits", False, "Exit with status 3 unless every limit is met.", flags)


def run(flags: FlagValues, arguments: list[str]) -> int:
    refuse_arguments(arguments)
    config = config_from(flags)
    if flags.require_limits and not flatten(config).get("lists.limits"):
        raise InputError("--require-limits needs limits. Set them with --config.lists.limits=KEY=VALUE,...")
    baseline = _baseline_of(config)
    notice_unread(overrides_from(flags), config, *filter(None, [baseline]))
    task = experiment.load_task(config)
    path = files.expanded(flags.workdir) if flags.workdir else experiment.default_folder(config, task)

    folders = {config.method: _train(config, task, path)}
    if baseline is not None:
        folders[baseline.method] = _train(baseline, task, path / f"baseline_{baseline.method}")
    from fairadj_jax.training import devices

    if not devices.is_leader():
        return 0

    splits = {
        method: [folder.split_metrics(index) for index in range(config.num_splits)]
        for method, folder in folders.items()
    }
    facts = [folders[config.method].split_facts(index) for index in range(config.num_splits)]
    caveats = {method: Caveats.of(folder, range(config.num_splits)) for method, folder in folders.items()}
    limits = [folders[config.method].split_limits(index) for index in range(config.num_splits)]
    if flags.json:
        own = splits[config.method]
        figures = {"splits": own, **summarise(own), "limits": overall(limits)}
        print(files.to_json({"workdir": str(path), **figures, "facts": facts}), end="")
    else:
        _print_summary(flags, config, splits, facts, list(caveats.values()))
    if config.data.get("test_fraction") == 0:
        print("No edge was held out, so only the figures that need none are measured.", file=sys.stderr)
    warnings = [line for method, caveat in caveats.items() for line in caveat.warnings(method)]
    for line in (*remarks(facts), *warnings, f"Run folder: {path}"):
        print(printable(line), file=sys.stderr)
    return 3 if flags.require_limits and not are_met(limits) else 0


def _baseline_of(config: ConfigDict) -> ConfigDict | None:
    if config.baseline in (None, config.method):
        return None
    # A baseline shows what another method gives as it is.
    bounds = {
        key: None
        for key in flatten(config)
        if key.startswith(("budget.", "lists.limits", "lists.confidence"))
    }
    return override(config, {"method": config.baseline, **bounds})


def _train(config: ConfigDict, task: experiment.Task, path: Path) -> RunFolder:
    fractions: dict[int, float] = {}
    with progress_bar(config.method) as show:

        def progress(index: int, fraction: float) -> None:
            fractions[index] = fraction
            show(sum(list(fractions.values())) / config.num_splits)

        return experiment.run(config, task, path, progress)


def _print_summary(
    flags: FlagValues, config: ConfigDict, splits: Mapping[str, Splits], facts: Splits, caveats: list[Caveats]
) -> None:
    name = "demo (a generated graph)" if config.data.name == "demo" else config.data.name or config.preset
    count = "1 split" if config.num_splits == 1 else f"mean ± deviation over {config.num_splits} splits"
    print(f"{name}: {config.evaluate_on} results, {count}{', ×100' * in_percent(splits[config.method][0])}")
    settings = flatten(resolve(config))
    paper = published_beside(settings)
    for position, block in enumerate(
        summary_blocks(splits, facts, caveats, paper, settings.get("lists.confidence"))
    ):
        print()
        print_table(block.header, block.rows, block.text_columns)
        for sentence in block.sentences:
            print(printable(sentence))
        if position == 0 and "vgae" in {row.method for row in paper} - splits.keys():
            print(f"For our own VGAE beside it: {printable(_command(flags, baseline='vgae'))}")
    if paper and "lists" in facts[0]:
        print(
            "The paper does not measure lists. The method that is built for them is --config.method=ranker."
        )
        print("The other metrics are in --json, and on the page that `fairadj report` writes.")


def _command(flags: FlagValues, **more: str) -> str:
    """This command with further overrides."""
    words = [f"--config.{key}={value}" for key, value in (overrides_from(flags) | more).items()]
    folder = [f"--workdir={flags.workdir}"] if flags.workdir else []
    return shlex.join(["fairadj", "train", f"--config={flags.config}", *words, *folder])
