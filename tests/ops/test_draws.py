import jax
import numpy as np
import pytest
from scipy import stats

from fairadj_jax.ops import draws

SIZE = 20_000


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_draws_follow_their_laws_and_are_unrelated_even_for_neighbouring_seeds(make_key):
    keys = [make_key(seed) for seed in range(3)]
    noise = np.array([draws.normal(key, (SIZE,)) for key in keys])
    whole = np.array([draws.integers(key, (SIZE,), 37) for key in keys])
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.001
    assert stats.chisquare(np.bincount(whole.ravel(), minlength=37)).pvalue > 0.001
    assert (whole.min(), whole.max()) == (0, 36)
    correlations = np.corrcoef(np.vstack([noise, whole, np.roll(noise[0], 1)]))
    np.testing.assert_allclose(correlations, np.eye(7), atol=4 / SIZE**0.5)
