"""The link methods, one module each. A module imports JAX only inside its `fit`."""

from fairadj_jax.links.method import LinkMethod, Method
from fairadj_jax.links.methods import (
    adamic_adar,
    adversarial,
    ease,
    fairadj,
    fairadj_plus,
    fairdrop,
    fairwalk,
    node2vec,
    popularity,
    ranker,
    resource_allocation,
    vgae,
)

METHODS: dict[str, LinkMethod] = {
    module.METHOD.name: module.METHOD
    for module in (
        fairadj,
        fairadj_plus,
        vgae,
        adversarial,
        node2vec,
        fairwalk,
        fairdrop,
        adamic_adar,
        resource_allocation,
        ranker,
        popularity,
        ease,
    )
}


def method_named(name: str) -> Method:
    return METHODS[name].fit
