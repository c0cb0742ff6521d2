"""The ranker's network: from a pair's features to its logit."""

import flax.linen as nn
from jax import Array

# Adam moves a parameter by about its rate at each step, and the lift has far to go.
_FIRST_LIFT, _LIFT_GAIN = 3.0, 5.0


class PairNetwork(nn.Module):
    """[P, D] features -> [P] logits, through ReLU layers of these widths.

    A node whose links are all hidden has many more to find than a node that merely has none. One learned
    constant, for training alone, takes up that difference, so that both teach the same order of targets.
    """

    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, features: Array, of_newcomers: Array) -> Array:
        for width in self.widths:
            features = nn.relu(nn.Dense(width, precision="highest")(features))
        lift = self.param("lift", nn.initializers.zeros, ())
        return nn.Dense(1, precision="highest")(features)[:, 0] + of_newcomers * (
            _FIRST_LIFT + _LIFT_GAIN * lift
        )
