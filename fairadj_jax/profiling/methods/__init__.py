"""The classifiers, one module each. A module imports JAX only inside its `prepare`."""

from fairadj_jax.profiling.methods import catgcn, gcn, logistic, majority, rhgn

METHODS = {module.METHOD.name: module.METHOD for module in (gcn, catgcn, rhgn, logistic, majority)}
