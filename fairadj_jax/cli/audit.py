"""Measure the bias in any model's scores, lists or predictions.

  fairadj audit --scores=scores.csv --nodes=nodes.csv --sensitive=gender --html=audit.html
  fairadj audit --lists=top.csv --run=runs/cora --fail-above=exposure_gap=0.2
  fairadj audit --predictions=guesses.csv --label=y --prediction=guess --sensitive=age --json

Give the same input flag twice to compare before with after. Exit status 3: a limit is not shown to hold.
"""

from absl.flags import (
    DEFINE_float,
    DEFINE_integer,
    DEFINE_list,
    DEFINE_multi_string,
    DEFINE_string,
    FlagValues,
)

from fairadj_jax.audit import Audit, Statistics, audit_lists, audit_predictions, audit_scores
from fairadj_jax.audit.gate import Gate
from fairadj_jax.cli.flags import assignment, refuse_arguments
from fairadj_jax.cli.reading import define_reading, nodes_from, reading_from, refuse_idle, refuse_overwriting
from fairadj_jax.cli.terminal import print_table
from fairadj_jax.errors import InputError
from fairadj_jax.report import audit_wording as wording

_OPTIONS = {
    "scores": ("threshold",),
    "lists": ("k", "links", "directed", "candidates", "target_mix"),
    "predictions": ("positive", "threshold"),
}
_IDLE_FLAGS = {
    "scores": (*_OPTIONS["lists"], "rank", "prediction", "positive"),
    "lists": ("threshold", "prediction", "positive", "unknown_labels"),
    "predictions": (*_OPTIONS["lists"], "rank", "run", "target"),
}


def define(flags: FlagValues) -> None:
    DEFINE_multi_string("scores", [], "Scored pairs: source, target, score and perhaps label.", flags)
    DEFINE_multi_string("lists", [], "Per-user lists: source, target, and rank or score.", flags)
    DEFINE_multi_string("predictions", [], "A classifier's labels and predictions.", flags)
    define_reading(flags)
    DEFINE_string("prediction", None, "The column of the predicted classes.", flags)
    DEFINE_string("positive", None, "Which of two classes is the positive one.", flags)
    DEFINE_list("unknown_labels", [], "Codes that mean an unknown label.", flags)
    DEFINE_float("threshold", None, "The score from which a row is predicted true.", flag_values=flags)
    DEFINE_integer("k", None, "Look only at the top k of each list.", flag_values=flags)
    DEFINE_string("candidates", None, "The ids that could be recommended, if not all.", flags)
    DEFINE_string("target_mix", "candidates", "For NDKL: candidates, equal, graph or F=0.5,M=0.5.", flags)
    for name, meaning in {
        "min_cell": "Withhold a figure that rests on fewer rows.",
        "draws": "The number of resamples, and of shuffles.",
        "seed": "The seed of those draws.",
    }.items():
        DEFINE_integer(name, getattr(Statistics, name), meaning, flag_values=flags)
    DEFINE_multi_string("fail_above", [], "KEY=VALUE: exit 0 only if KEY's interval is within VALUE.", flags)
    DEFINE_string("html", None, "Write the audit as a page.", flags)


def run(flags: FlagValues, arguments: list[str]) -> int:
    refuse_arguments(arguments)
    kinds = [kind for kind in _IDLE_FLAGS if flags[kind].value]
    if len(kinds) != 1 or len(paths := getattr(flags, kinds[0])) > 2:
        raise InputError(
            "Give one of --scores, --lists and --predictions: once, or twice for before and after."
        )
    refuse_idle(flags, _IDLE_FLAGS[kinds[0]], kinds[0])
    refuse_overwriting([flags.html], [*paths, flags.nodes, flags.links, flags.candidates])
    limits = _limits(flags.fail_above)

    *earlier, audit = (_audit(kinds[0], path, flags) for path in paths)
    before = earlier[0] if earlier else None
    gate = audit.gate(limits) if limits else None
    if flags.html:
        audit.write_html(flags.html, gate, before)
    if flags.json:
        print(audit.to_json(gate, before), end="")
    else:
        _print(audit, gate, before)
    return 0 if gate is None or gate else 3


def _limits(texts: list[str]) -> dict[str, float]:
    limits: dict[str, float] = {}
    for key, value in (assignment(part, "--fail-above") for text in texts for part in text.split(",")):
        try:
            limits[key.strip()] = min(float(value), limits.get(key.strip(), float(value)))
        except ValueError:
            raise InputError(f"--fail-above takes a fraction, as in {key}=0.1, not {value!r}.") from None
    return limits


def _audit(kind: str, path: str, flags: FlagValues) -> Audit:
    options = {name: getattr(flags, name) for name in _OPTIONS[kind]}
    options |= {
        "reading": reading_from(flags),
        "statistics": Statistics(flags.min_cell, flags.draws, flags.seed),
    }
    if kind == "predictions":
        return audit_predictions(path, flags.sensitive, nodes=flags.nodes, **options)
    audit = audit_scores if kind == "scores" else audit_lists
    return audit(path, nodes_from(flags), flags.sensitive, **options)


def _print(audit: Audit, gate: Gate | None, before: Audit | None) -> None:
    header, rows = wording.metric_table(audit, before)
    print_table(
        ["metric", *header, ""],
        [[key, *row, wording.verdict(audit.metrics[key])] for key, row in rows.items()],
    )
    for name in audit.tables:
        print()
        print_table(*wording.detail_table(audit, name))
    lines = ["", f"{wording.scale_note(audit)} {wording.coverage(audit)}", wording.summary(audit)]
    lines += [f"- {line}" for line in (*wording.findings(audit), *audit.remarks)]
    if gate is not None:
        lines += ["", f"Gate: {gate.outcome}"]
        lines += [f"- {check.outcome.capitalize()}. {wording.check(audit, check)}" for check in gate.checks]
    print("\n".join(lines))
