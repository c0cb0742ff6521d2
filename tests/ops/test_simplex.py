import jax
import numpy as np
import optax
import pytest
from scipy import optimize, sparse

from fairadj_jax.ops.graph import Layout
from fairadj_jax.ops.simplex import project_rows, project_simplex


def by_root_finding(values):
    values = np.asarray(values, np.float64) - np.max(values)
    threshold = optimize.brentq(lambda tau: np.maximum(values - tau, 0).sum() - 1, -2, 0, xtol=1e-14)
    return np.maximum(values - threshold, 0)


@pytest.mark.parametrize(
    "values",
    [[5.0], [-5.0], [0.3, 0.3, 0.3], [2, 2, -1, -1], [0.2, 0.8], [1e9, 0, -1e9], [-1e7, -1e7], [0, 0, 0, 1]],
    ids=str,
)
def test_one_row_equals_two_independent_solvers(values):
    values = np.array(values, np.float32)
    np.testing.assert_allclose(project_simplex(values), by_root_finding(values), atol=1e-6)
    by_sorting = optax.projections.projection_simplex(values - values.max())
    np.testing.assert_allclose(project_simplex(values), by_sorting, atol=1e-6)


def test_padding_gets_no_weight():
    rows = np.array([[-3, -3, -np.inf], [-np.inf] * 3], np.float32)
    np.testing.assert_array_equal(jax.vmap(project_simplex)(rows), [[0.5, 0.5, 0], [0, 0, 0]])


@pytest.mark.parametrize("scale, backend", [(1e-4, "cpu"), (0.1, "cpu"), (100, "cpu"), (0.1, "gpu")])
def test_rows_of_every_length_from_none_to_a_hub(scale, backend, monkeypatch):
    # The backend sets the size of a block. Another number of rows has it traced anew.
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    num_short = {"cpu": 1500, "gpu": 1501}[backend]
    rng = np.random.default_rng(0)
    lengths = rng.permutation(
        [0, 1, 1, 2, 4, 5, 8, 9, 33, 129, 600, 5000, *rng.integers(1, 6, size=num_short)]
    )
    columns = np.concatenate([np.sort(rng.choice(5000, length, replace=False)) for length in lengths])
    # Rounded, so that there are ties.
    values = (scale * rng.normal(size=len(columns)).round(1)).astype(np.float32)
    matrix = sparse.csr_array((values, columns, np.append(0, lengths.cumsum())), (len(lengths), 5000))
    layout = Layout(matrix)

    projected = project_rows(layout.support, layout.spread(values))

    rows = np.split(values, matrix.indptr[1:-1])
    expected = np.concatenate([by_root_finding(row) for row in rows if len(row)])
    np.testing.assert_allclose(layout.collect(projected), expected, atol=2e-6)
    assert not np.any(np.asarray(projected)[~np.asarray(layout.support.chunks.filled)])
