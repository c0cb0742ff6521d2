"""Chance levels against their closed form, and the warnings on a model that has learned nothing."""

import numpy as np
import pytest

from fairadj_jax.profiling.verdict import verdict


def test_chance_is_the_mean_gap_of_groups_drawn_at_random():
    rng = np.random.default_rng(0)
    labels, predictions = rng.random((2, 1100)) < [[0.6], [0.3]]
    groups = np.repeat([0, 2, -1], [200, 800, 100])  # No user of group 1 is tested.
    facts = verdict(labels * 1, predictions * 1, groups, np.array([9, 5]))
    deviation = predictions.std() * np.sqrt(1 / 200 + 1 / 800)
    assert facts["chance"]["sp_gap"] == pytest.approx(np.sqrt(2 / np.pi) * deviation, rel=0.1)
    assert facts["majority_accuracy"] == np.mean(~labels)
    assert not facts["predicts_one_class"]
    for alone in (0 * groups, 0 * groups - 1):
        assert np.isnan(verdict(labels * 1, predictions * 1, alone, np.array([9, 5]))["chance"]["sp_gap"])
