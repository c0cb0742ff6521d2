from fairadj_jax import research


def fit(graph, seed):
    return research.fit_fairadj(graph, seed, {"rounds": 1, "utility.steps": 5, "fair.steps": 2})
