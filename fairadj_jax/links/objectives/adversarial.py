"""The ELBO, less what a discriminator can tell of the groups from the embeddings."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from fairadj_jax.alternate import State
from fairadj_jax.data.records import UNKNOWN_GROUP
from fairadj_jax.links.objectives.autoencoder import Autoencoder
from fairadj_jax.models.adversary import Adversary, reverse_gradient


class Adversarial(Autoencoder):
    groups: Array
    weight: float
    adversary_rate: float
    adversary: Adversary = struct.field(pytree_node=False)

    def init_params(self, key: Array) -> Any:
        adversary = self.adversary.init(jax.random.fold_in(key, 1), jnp.zeros((1, self.model.latent)))
        return {"params": {**super().init_params(key)["params"], "adversary": adversary["params"]}}

    def optimizer(self) -> optax.GradientTransformation:
        def players(params: Any) -> Any:
            return {"params": {name: name == "adversary" for name in params["params"]}}

        return optax.partition({False: super().optimizer(), True: optax.adam(self.adversary_rate)}, players)

    def adversary_loss(self, params: Any, latent: Array) -> Array:
        logits = self.adversary.apply({"params": params["params"]["adversary"]}, latent)
        losses = optax.softmax_cross_entropy(logits, jax.nn.one_hot(self.groups, self.adversary.num_groups))
        return jnp.mean(losses, where=self.groups != UNKNOWN_GROUP)

    def utility_loss(self, params: Any, state: State) -> Array:
        loss, latent = self.loss_and_latent(params, state.weights, self.support.chunks.filled, state.step_key)
        return loss + self.adversary_loss(params, reverse_gradient(latent, self.weight))

    def monitor(self, state: State) -> dict[str, Array]:
        loss, latent = self.monitored(state)
        return {"utility_loss": loss, "adversary_loss": self.adversary_loss(state.params, latent)}
