import json
from pathlib import Path

import pytest

from fairadj_jax.report.study.entries import Entry
from fairadj_jax.runs.grid import plan_sweep
from fairadj_jax.runs.sweep import run_sweep
from paper import protocols
from paper.document import write_protocols, write_results
from paper.parts import PARTS
from paper.results import published
from paper.tables import falls_short


def test_every_part_names_real_settings_and_has_at_least_three_splits():
    for grids in (PARTS | protocols.PARTS).values():
        assert min(config.num_splits for _, config in plan_sweep(None, {}, grids).points.values()) >= 3


@pytest.mark.parametrize(
    ("metric", "ours", "short"),
    [
        ("auc", 0.868, False),
        ("auc", 0.867, True),
        ("auc", 0.99, False),
        ("dp_gap", 0.298, True),
        ("dp_gap", 0.0, False),
    ],
)
def test_only_a_mean_two_deviations_worse_than_the_papers_is_marked(metric, ours, short):
    (row,) = published("link_prediction", dataset="cora", method="vgae").to_dict("records")
    assert falls_short(Entry("vgae", {0: {metric: ours}}), metric, row) == short


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "settings", "row"),
    [
        (
            "results.md",
            "facebook1684 method=adamic_adar num_splits=3 lists.k=0",
            "| Adamic–Adar | 3 | {mean[auc]:.2f} | {mean[ap]:.2f} | {mean[dp_gap]:.2f} |",
        ),
        (
            "results.md",
            "cora method=adamic_adar protocol=70_10_20 num_splits=10 lists.k=0",
            "| Adamic–Adar | {mean[hits_at_100]:.2f} ± {std[hits_at_100]:.2f} |",
        ),
        (
            "profiling-results.md",
            "profiling_nba method=logistic num_splits=20",
            "| `logistic` | {mean[auc]:.1f} | {mean[accuracy]:.1f} | {mean[sp_gap]:.1f} (",
        ),
        (
            "limits-results.md",
            "recommender method=resource_allocation data.name=reed98_full data.sensitive=gender,year "
            "num_splits=10",
            "| Resource allocation | {mean[ndcg]:.1f} |",
        ),
    ],
    ids=["paper", "protocols", "profiling", "limits"],
)
def test_a_cheap_row_of_each_results_page_is_what_a_run_gives(fairadj, data_dir, page, settings, row):
    preset, *overrides = settings.split()
    flags = [f"--config={preset}", *(f"--config.{each}" for each in overrides)]
    found = json.loads(fairadj("train", *flags, "--json").out)
    shown = {name: {key: 100 * (x or 0) for key, x in found[name].items()} for name in ("mean", "std")}
    assert row.format(**shown) in (Path(__file__).parents[1] / "docs" / page).read_text("utf-8")


@pytest.mark.slow
def test_the_page_shows_what_was_run_and_says_what_was_not(tmp_path, data_dir):
    grid = {"preset": ["facebook1684"], "method": ["adamic_adar"], "num_splits": [2], "lists.k": [0]}
    run_sweep(plan_sweep(None, {}, [grid]), tmp_path / "runs")
    write_results(tmp_path / "runs", tmp_path)
    (summary,) = tmp_path.glob("runs/*/metrics.json")
    auc = json.loads(summary.read_text())["mean"]["auc"]
    page = (tmp_path / "results.md").read_text("utf-8")
    assert f"| Adamic–Adar | 2 | {100 * auc:.2f} |" in page
    assert "### Table 5: Cora\n\nNot run." in page
    assert [path.name for path in tmp_path.glob("figures/*")] == ["frontier_facebook1684.png"]

    grid |= {"preset": ["cora"], "protocol": ["70_10_20"]}
    run_sweep(plan_sweep(None, {}, [grid]), tmp_path / "protocols")
    for _ in range(2):
        write_protocols(tmp_path / "protocols", tmp_path)
    (summary,) = tmp_path.glob("protocols/*/metrics.json")
    hits = json.loads(summary.read_text())["mean"]["hits_at_100"]
    before, added = (tmp_path / "results.md").read_text("utf-8").split("\n## The protocols of recent papers")
    assert before == page
    assert f"| Adamic–Adar (2 splits) | {100 * hits:.2f} ± " in added
    assert "| NCNC, published | 89.7 | 93.5 |" in added
