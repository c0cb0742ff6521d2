"""The classifiers, one module each. A module imports JAX only inside its `prepare`."""

from fairadj_jax.profiling.methods import catgcn, logistic, majority, rhgn

METHODS = {module.METHOD.name: module.METHOD for module in (catgcn, rhgn, logistic, majority)}
