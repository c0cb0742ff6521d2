import itertools

import numpy as np
import pytest
from scipy import sparse

from fairadj_jax import theory
from fairadj_jax.errors import InputError

ROUNDING = 1e-9


def relu(values):
    return np.maximum(values, 0)


def aggregate(adjacency, features):
    return adjacency / adjacency.sum(axis=1, keepdims=True) @ features


def mean_distance(features, groups):
    return np.linalg.norm(features[groups == 0].mean(axis=0) - features[groups == 1].mean(axis=0))


def random_cases(count):
    """Weighted graphs of any homophily, some directed. Half have features that the group decides, since
    only those make the bounds tight."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        size, width = rng.integers(3, 12), rng.integers(1, 4)
        groups = rng.permutation(np.arange(size) < rng.integers(1, size)).astype(int)
        linked = rng.random((size, size)) < np.where(groups[:, None] == groups, *rng.random(2) ** 2)
        adjacency = linked * rng.lognormal(0, 2, (size, size)) + np.diag(rng.lognormal(0, 2, size))
        adjacency = adjacency + adjacency.T if seed % 3 else adjacency
        features = rng.normal(size=(2, width))[groups] + seed % 2 * rng.normal(0, 0.2, (size, width))
        yield rng, adjacency, features, groups


def positive_definite(rng, width):
    root = rng.normal(size=(width, width))
    return root @ root.T + 0.1 * np.eye(width)


def test_proposition_4_1():
    for rng, _, embeddings, groups in random_cases(200):
        metric = positive_definite(rng, embeddings.shape[1])
        logits, intra = embeddings @ metric @ embeddings.T, groups[:, None] == groups
        gap = abs(logits[intra].mean() - logits[~intra].mean())
        assert theory.parity_gap(embeddings, groups, metric) == pytest.approx(gap)
        assert gap <= theory.parity_bound(embeddings, groups, metric) + ROUNDING


def test_proposition_4_1_is_tight_for_opposite_groups():
    embeddings, groups = np.array([[3.0], [-3.0]]), np.array([0, 1])
    assert theory.parity_gap(embeddings, groups) == theory.parity_bound(embeddings, groups) == 18


def test_theorem_4_1():
    informative = 0
    for _, adjacency, features, groups in random_cases(300):
        bounds = theory.aggregation_bounds(adjacency, features, groups)
        gap = mean_distance(aggregate(adjacency, features), groups)
        assert bounds.gap_after == pytest.approx(gap)
        assert bounds.lower - ROUNDING <= gap <= bounds.upper + ROUNDING
        assert bounds.alpha_min - ROUNDING <= abs(bounds.alpha) <= bounds.alpha_max + ROUNDING
        if bounds.deviation < ROUNDING:
            assert gap == pytest.approx(abs(bounds.alpha) * bounds.gap_before)
        informative += bounds.lower > 0
    assert informative > 20


def test_sparse_inputs_give_the_same_bounds():
    for _, adjacency, features, groups in random_cases(20):
        features = relu(features)
        bounds = theory.aggregation_bounds(sparse.csr_array(adjacency), sparse.csr_array(features), groups)
        assert bounds == pytest.approx(theory.aggregation_bounds(adjacency, features, groups))
        means = np.stack([features[groups == group].mean(axis=0) for group in groups])
        assert bounds.deviation == pytest.approx(np.abs(features - means).max())


def test_the_printed_lower_bound_of_theorem_4_1_fails():
    adjacency = np.array([[1, 0, 1, 0], [0, 3, 0, 3], [1, 0, 1, 0], [0, 3, 0, 3]])
    features, groups = np.array([[1.0], [1.0], [0.0], [0.0]]), np.array([0, 0, 1, 1])
    inter_weight, largest_degree = adjacency[:2, 2:].sum(), adjacency.sum(axis=1).max()
    printed = min(abs(1 - inter_weight / largest_degree * (1 / 2 + 1 / 2)), abs(1 - 2 / 2 - 2 / 2))
    bounds = theory.aggregation_bounds(adjacency, features, groups)
    assert printed * bounds.gap_before - 2 * bounds.deviation == pytest.approx(1 / 3)
    assert (bounds.gap_after, bounds.lower, bounds.alpha_min, bounds.alpha) == pytest.approx((0, 0, 0, 0))


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize(("activation", "lipschitz"), [(None, 1), (relu, 1), (lambda x: np.tanh(3 * x), 3)])
def test_corollary_4_1_and_its_two_layer_form(depth, activation, lipschitz):
    closest = 0
    for rng, adjacency, features, groups in random_cases(120):
        widths = [features.shape[1], *rng.choice([1, 1, 6], depth)]
        layers = [rng.normal(size=shape) for shape in itertools.pairwise(widths)]
        metric, hidden = positive_definite(rng, widths[-1]), features
        for weights in layers:
            hidden = (activation or np.asarray)(aggregate(adjacency, hidden) @ weights)
        bound = theory.network_bound(adjacency, features, groups, layers, activation, lipschitz, metric)
        assert theory.parity_gap(hidden, groups, metric) <= bound + ROUNDING
        closest = max(closest, theory.parity_gap(hidden, groups, metric) / bound)
    assert closest > 0.1


def test_the_printed_corollary_4_1_fails_for_relu():
    adjacency = np.eye(5)
    adjacency[np.ix_([1, 2], [3, 4])] = adjacency[np.ix_([3, 4], [1, 2])] = 100
    groups = np.array([0, 1, 0, 1, 1])
    features, layers = 1.0 - 2 * groups[:, None], [np.eye(1)]
    middle_term = theory.parity_bound(relu(aggregate(adjacency, features)), groups)
    printed = theory.network_bound(adjacency, features, groups, layers)
    assert (middle_term, printed) == pytest.approx((0.5, 0.342), abs=5e-4)
    assert middle_term <= theory.network_bound(adjacency, features, groups, layers, relu)


def test_the_contraction_of_two_groups_is_alpha_and_its_floor_is_the_best_of_all_weights():
    for _, adjacency, features, groups in random_cases(50):
        contraction = theory.contraction(adjacency, groups)
        assert contraction.alpha == pytest.approx(
            theory.aggregation_bounds(adjacency, features, groups).alpha
        )
        # Self-loops alone give 1, so the range from there to this extreme holds every α′.
        outward = adjacency * (groups[:, None] != groups) + 1e-15 * np.eye(len(groups))
        extreme = theory.aggregation_bounds(outward, features, groups).alpha
        assert contraction.floor == pytest.approx(max(extreme, 0), abs=1e-6)


def test_the_contraction_of_many_groups_is_their_mixing_matrixs_mean_eigenvalue():
    adjacency, groups = np.random.default_rng(0).random((12, 12)) + np.eye(12), np.arange(12) % 3
    members = np.eye(3)[groups]
    eigenvalues = np.linalg.eigvals(members.T @ aggregate(adjacency, members) / 4)
    assert theory.contraction(adjacency, groups).alpha == pytest.approx(np.sort(eigenvalues)[:2].mean().real)


@pytest.mark.parametrize(
    ("adjacency", "groups", "message"),
    [
        (np.eye(3), [0, 1, 2], "two groups"),
        (np.eye(3), [0, 1, -1], "two groups"),
        (np.eye(3), [1, 1, 1], "two groups"),
        (np.diag([1, 1, 0]), [0, 1, 1], "self-loops"),
        (-np.eye(3), [0, 1, 1], "non-negative"),
    ],
)
def test_inputs_outside_the_theorems_conditions_are_refused(adjacency, groups, message):
    with pytest.raises(InputError, match=message):
        theory.aggregation_bounds(adjacency, np.ones((3, 1)), np.array(groups))
