"""Write the page, tables and figures of one or more runs and sweeps.

    fairadj report DIR
    fairadj report runs/vgae runs/fairadj --scores=mine=scores/ --against=fairadj --out=comparison

It writes report.html, report.md, tables/ (Markdown, LaTeX) and figures/ (PNG, PDF).
"""

from pathlib import Path

from absl import flags as absl_flags
from absl.flags import FlagValues

from fairadj_jax.cli.terminal import print_table
from fairadj_jax.errors import InputError
from fairadj_jax.report.markup import one_line
from fairadj_jax.report.numbers import number


def define(flags: FlagValues) -> None:
    absl_flags.DEFINE_multi_string(
        "scores",
        [],
        "NAME=PATH adds a method from outside: a source,target,score file, with a `split` column if it has "
        "several, or a folder of split_000.csv or split_000/test_scores.csv and so on.",
        flags,
    )
    absl_flags.DEFINE_string(
        "against", None, "The row or method that differences are taken from; else vgae, or the first.", flags
    )
    absl_flags.DEFINE_string("out", None, "Where to write; by default the first folder.", flags)


def run(flags: FlagValues, arguments: list[str]) -> int:
    from fairadj_jax.report.study_page import write_report

    if not arguments:
        raise InputError("Name a run or sweep folder: fairadj report DIR.")
    out = Path(flags.out or arguments[0])
    for study, *_ in write_report(list(map(Path, arguments)), out, _score_files(flags.scores), flags.against):
        metrics, percent = study.metric_names, study.in_percent
        print(f"{one_line(study.title)}: means over splits, {study.basis}")
        means = ([e.label, *(number(e.summary(key)[0], percent) for key in metrics)] for e in study.entries)
        print_table(["method", *metrics], means)
    print(f"Report: {out / 'report.html'}")
    return 0


def _score_files(texts: list[str]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for text in texts:
        name, equals, path = text.partition("=")
        if not equals or Path(text).exists():
            name, path = Path(text).resolve().stem, text
        if not name or not path:
            raise InputError(f"--scores takes NAME=PATH, not {text!r}.")
        if name in named:
            raise InputError(f"Two --scores are called {name}. Name each: --scores=NAME=PATH.")
        named[name] = Path(path)
    return named
