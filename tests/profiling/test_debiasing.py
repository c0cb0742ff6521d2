"""Thresholds against a search over all of them, and the differentiable gaps against the evaluator."""

import itertools

import jax
import numpy as np
import pytest
from scipy import special

from fairadj_jax.metrics.group import compared_rates, group_metrics
from fairadj_jax.profiling.soft_gaps import gap_target, rates_of
from fairadj_jax.profiling.thresholds import apply_offsets, fit_offsets

GAPS = ["sp_gap", "eo_gap", "oae_gap", "te_gap"]


def biased_scores(num_users, num_groups, num_classes, seed=0):
    """Calibrated logits whose prior differs by group."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(num_groups, size=num_users)
    logits = rng.normal(size=(num_users, num_classes))
    logits[:, 1] += np.linspace(0, 1.5, num_groups)[groups]
    return logits, np.argmax(logits + rng.gumbel(size=logits.shape), axis=1), groups


def after_thresholds(scores, gap, strength):
    logits, labels, groups = scores
    offsets = fit_offsets(*scores, groups.max() + 1, gap, strength)
    return group_metrics(labels, apply_offsets(logits, groups, offsets).argmax(axis=1), groups)


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize(("num_groups", "num_classes"), [(2, 2), (3, 2), (2, 3)])
def test_thresholds_remove_the_share_asked_for(gap, num_groups, num_classes):
    scores = logits, labels, groups = biased_scores(9000, num_groups, num_classes)
    before = group_metrics(labels, logits.argmax(axis=1), groups)
    assert after_thresholds(scores, gap, 0)[gap] == before[gap]
    for strength in (0.5, 1):
        left = after_thresholds(scores, gap, strength)[gap] / before[gap]
        assert left == pytest.approx(1 - strength, abs=0.1 if num_classes == 2 else 0.25)


def test_thresholds_are_nearly_as_accurate_as_the_best_that_are_as_fair():
    scores = logits, labels, groups = biased_scores(4000, 2, 2)
    margins = logits[:, 1] - logits[:, 0]
    cuts = [np.quantile(margins[groups == group], np.linspace(0, 1, 41)) for group in (0, 1)]
    tried = [
        group_metrics(labels, (margins > np.array(pair)[groups]) * 1, groups)
        for pair in itertools.product(*cuts)
    ]
    best = max(metrics["accuracy"] for metrics in tried if metrics["sp_gap"] < 0.01)
    assert after_thresholds(scores, "sp_gap", 1)["accuracy"] > best - 0.003


def test_unknown_and_unmeasured_groups_and_constant_scores_keep_their_threshold():
    logits, labels, groups = biased_scores(600, 3, 2)
    labels[groups == 2], groups[:50] = 0, -1
    offsets = fit_offsets(logits, labels, groups, 4, "eo_gap", 1)
    assert offsets[:2].any()
    assert not offsets[2:].any()
    np.testing.assert_array_equal(apply_offsets(logits, groups, offsets + 1)[:50], logits[:50])
    assert not fit_offsets(np.tile([0.0, 0.2], (600, 1)), labels, groups, 3, "sp_gap", 1).any()


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("num_classes", [2, 3])
def test_differentiable_rates_equal_the_evaluators(gap, num_classes):
    confusion = np.random.default_rng(0).integers(1, 50, (3, num_classes, num_classes))
    np.testing.assert_allclose(
        jax.jit(rates_of, static_argnums=0)(gap, confusion), compared_rates(confusion)[gap], rtol=1e-5
    )


def test_a_target_measures_labelled_users_and_pulls_on_all_of_known_group():
    logits, labels, groups = biased_scores(2000, 2, 2)
    labels[1000:], groups[-10:] = -1, -1
    target = gap_target(logits, labels, groups, "eo_gap", strength=0.25)
    gap = group_metrics(labels[:1000], logits[:1000].argmax(axis=1), groups[:1000])["eo_gap"]
    excess, gradient = jax.jit(jax.value_and_grad(target.excess))(logits)
    assert excess == pytest.approx(0.25 * gap, abs=1e-5)
    undecided = np.abs(special.softmax(logits, axis=1)[:, 1] - 0.5) < 0.3
    np.testing.assert_array_equal(np.sign(gradient[undecided, 1]), np.array([-1, 1, 0])[groups[undecided]])
