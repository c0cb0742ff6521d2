import numpy as np
import pandas as pd
import pytest
from audited import QUICK, assert_same_figures, made_up_people, made_up_scores, values, with_groups
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference
from scipy.special import logit
from scipy.stats import ks_2samp
from sklearn.metrics import average_precision_score, roc_auc_score

from fairadj_jax import InputError, ReadOptions, Statistics, audit_scores

PEOPLE = made_up_people(("F", "M", "X"))
SCORES = made_up_scores(PEOPLE)


def audit(scores=SCORES, people=PEOPLE, statistics=QUICK, **options):
    return audit_scores(scores, people, "gender", statistics=statistics, **options)


@pytest.fixture(scope="module")
def clean():
    return audit()


@pytest.mark.parametrize("decimals", [1, 12])
def test_agrees_with_scikit_learn_scipy_and_fairlearn(decimals):
    scores = SCORES.round({"score": decimals})
    frame = with_groups(scores, PEOPLE)
    expected = {
        "auc": roc_auc_score(frame.label, frame.score),
        "ap": average_precision_score(frame.label, frame.score),
    }
    subsets = {
        ("dp_gap", "rank_dp_gap"): (0, 1),
        ("true_gap", "fnr_gap"): (1,),
        ("false_gap", "tnr_gap"): (0,),
    }
    for (mean, distance), labels in subsets.items():
        inter, intra = (part.score for _, part in frame[frame.label.isin(labels)].groupby("intra"))
        expected |= {mean: abs(intra.mean() - inter.mean()), distance: ks_2samp(intra, inter).statistic}
    partitions = {
        "mixed": frame.assign(side=frame.intra),
        "group": pd.concat([frame.assign(side=frame["first"]), frame.assign(side=frame["second"])]),
        "subgroup": frame.assign(side=["".join(sorted(pair)) for pair in frame["first"] + frame["second"]]),
    }
    for name, rows in partitions.items():
        for gap, oracle in (("dp", demographic_parity_difference), ("eo", equalized_odds_difference)):
            expected[f"{name}_{gap}_gap"] = oracle(
                rows.label.to_numpy(),
                (rows.score >= 0.6).to_numpy(int),
                sensitive_features=rows.side.to_numpy(),
            )
    assert values(audit(scores, threshold=0.6)) == pytest.approx(expected, abs=1e-12)


def test_table_has_each_pair_of_groups(clean):
    frame = with_groups(SCORES, PEOPLE)
    rows = frame[(frame["first"] + frame["second"]).isin(["FX", "XF"])]
    table = clean.to_frame("pairs").set_index("part")
    assert list(table.index[:4]) == ["intra", "inter", "F – F", "F – M"]
    assert table.pairs[2:].sum() == len(SCORES)
    above = rows.score >= 0.5
    expected = [
        len(rows),
        rows.label.sum(),
        rows.score.mean(),
        above.mean(),
        *above.groupby(rows.label).mean()[::-1],
    ]
    assert table.loc["F – X"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(("bias", "favoured"), [(1, "intra"), (-1, "inter")])
def test_names_who_is_favoured(bias, favoured):
    metrics = audit(made_up_scores(PEOPLE, bias=bias)).metrics
    for key in ("dp_gap", "true_gap", "fnr_gap", "tnr_gap", "rank_dp_gap", "mixed_dp_gap", "mixed_eo_gap"):
        assert (metrics[key].highest, metrics[key].beyond_chance) == (favoured, True)
        assert 0 < metrics[key].low < metrics[key].value < metrics[key].high


def test_without_labels_it_gives_what_needs_none(clean):
    defined = {key: value for key, value in values(audit(SCORES.drop(columns="label"))).items() if value >= 0}
    assert set(defined) == {"dp_gap", "rank_dp_gap", "mixed_dp_gap", "group_dp_gap", "subgroup_dp_gap"}
    assert defined == pytest.approx({key: values(clean)[key] for key in defined})


def test_unknown_groups_count_in_utility_and_in_no_gap(clean):
    found = audit(reading=ReadOptions(unknown_groups=["X"]))
    frame = with_groups(SCORES, PEOPLE)
    known = SCORES[(frame["first"] != "X") & (frame["second"] != "X")]
    without = audit(known, PEOPLE[PEOPLE.gender != "X"])
    assert values(found) == pytest.approx(
        values(without) | {key: values(clean)[key] for key in ("auc", "ap")}
    )
    assert (found.coverage["rows_with_group"], found.coverage["nodes_with_group"]) == (len(known), 80)


def test_a_small_cell_is_withheld_and_never_passes():
    frame = with_groups(SCORES, PEOPLE)
    found = audit(SCORES.drop(frame.index[frame.intra & (frame.label == 1)][5:]))
    assert np.isnan(found.metrics["fnr_gap"].value) and "fewer than 20" in found.metrics["fnr_gap"].note
    assert np.isnan(found.tables["pairs"][0]["tpr"]) and found.tables["pairs"][0]["true_links"] == 5
    assert found.metrics["tnr_gap"].value > 0
    assert found.gate({"fnr_gap": 1}).outcome == "inconclusive"


def test_a_tiny_group_cannot_hide_a_gap_between_the_large_ones():
    people = PEOPLE.assign(gender=PEOPLE.gender.mask(PEOPLE.index == 0, "tiny"))
    found = audit(people=people)
    assert found.metrics["group_dp_gap"].set_aside == ("tiny",)
    assert found.metrics["subgroup_dp_gap"].value == pytest.approx(
        values(audit(people=people, reading=ReadOptions(unknown_groups=["tiny"])))["subgroup_dp_gap"]
    )
    assert found.gate({"subgroup_dp_gap": 0.02}).outcome == "fail"


@pytest.mark.parametrize(
    "scores",
    [
        SCORES[:1],
        SCORES[SCORES.label == 1],
        SCORES.assign(score=0.5),
        SCORES[with_groups(SCORES, PEOPLE).intra],
    ],
    ids=["one row", "one class", "one score", "one kind"],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_scores_give_a_report(scores):
    found = audit(scores, statistics=Statistics(min_cell=1, draws=100))
    for figure in found.metrics.values():
        assert figure.note if np.isnan(figure.value) else figure.low <= figure.value <= figure.high
    assert "Audit of scores" in repr(found)


def test_row_order_both_directions_and_self_pairs_change_nothing(clean):
    mirrored = SCORES.rename(columns={"source": "target", "target": "source"})
    messy = pd.concat([SCORES, mirrored, SCORES[:3].assign(target=SCORES.source[:3])], ignore_index=True)
    found = audit(messy.sample(frac=1, random_state=0), PEOPLE[::-1])
    assert_same_figures(found, clean)
    assert found.record.exclusions == {"unknown_nodes": 0, "self_pairs": 3, "repeats": len(SCORES)}


def test_logits_are_cut_at_their_median(clean):
    found = audit(SCORES.assign(score=logit(SCORES.score)))
    assert found.settings["threshold"] == pytest.approx(np.median(logit(SCORES.score)))
    assert values(found)["fnr_gap"] == values(clean)["fnr_gap"]


@pytest.mark.parametrize(
    "text",
    [
        SCORES.to_csv(sep=";", decimal=",", index=False),
        SCORES.to_csv(),
        SCORES.to_csv(sep=" ", header=False, index=False),
        SCORES[["source", "target", "score", "label"]].to_csv(header=False, index=False),
        SCORES[["score", "label", "source", "target"]]
        .set_axis(["Prob", "y_true", "who", "whom"], axis=1)
        .to_csv(index=False),
        SCORES.assign(label=SCORES.label.map({0: "no", 1: "Yes"})).to_csv(index=False),
    ],
    ids=["semicolons", "index", "no header", "no header, score first", "other names", "words"],
)
def test_messy_files_read_as_the_clean_one(text, clean, tmp_path):
    (tmp_path / "scores.csv").write_text(text)
    assert_same_figures(audit(tmp_path / "scores.csv"), clean)


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (SCORES.rename(columns={"score": "rating"}), "score"),
        (SCORES.assign(score=SCORES.score.mask(SCORES.index == 7, np.inf)), "row 7.*finite"),
        (SCORES.assign(label=SCORES.score), "probability"),
        (SCORES.replace("p007", "stranger"), "'stranger'.*drop.unknown.nodes"),
        (SCORES.assign(target=SCORES.source), "only rows that pair a node with itself"),
    ],
)
def test_mistakes_are_named(scores, message):
    with pytest.raises(InputError, match=message):
        audit(scores)


def test_labels_under_another_name_get_a_notice():
    assert (
        "label=became_friends" in audit(SCORES.rename(columns={"label": "became_friends"})).record.notices[0]
    )
