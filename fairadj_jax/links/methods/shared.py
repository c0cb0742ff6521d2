"""Settings that several link methods read."""

from fairadj_jax.config.setting import Setting

NETWORK_SETTINGS = {
    "model.hidden": Setting(int, None, "Width of the first layer.", at_least=1, at_most=4096),
    "model.latent": Setting(int, None, "Width of the embeddings.", at_least=1, at_most=4096),
    "rounds": Setting(int, 4, "Rounds of a utility phase and a fairness phase.", at_least=1, at_most=1000),
    "utility.steps": Setting(int, None, "Adam steps in a round (T₁).", at_least=1, at_most=100_000),
    "utility.learning_rate": Setting(float, None, "Adam's rate (η_θ).", above=0),
    "model.scaling": Setting(
        str,
        None,
        "Features as `standard` columns, `unit` rows, or with `none`, as given.",
        choices=("standard", "unit", "none"),
    ),
    "watch.validation": Setting(
        bool, False, "Add curves on validation links, which training then leaves out."
    ),
    "watch.patience": Setting(
        int,
        None,
        "Stop after this many checks without a better validation AUC, and keep the best.",
        at_least=1,
        at_most=100_000,
    ),
}
AUTOENCODER_SETTINGS = NETWORK_SETTINGS | {
    "model.encoder": Setting(str, "gcn", "The network that reads Ã.", choices=("gcn", "sage", "gat")),
    "utility.loss": Setting(
        str, "auto", "All pairs, or an unbiased sample of them.", choices=("exact", "sampled", "auto")
    ),
}
FAIR_STEPS = {
    "fair.steps": Setting(
        int, None, "Steps on the edge weights in a round (T₂).", at_least=0, at_most=100_000
    ),
}
WALK_SETTINGS = {
    "walk.count": Setting(int, 10, "Walks from each node.", at_least=1, at_most=1000),
    "walk.length": Setting(int, 20, "Nodes in a walk.", at_least=2, at_most=10_000),
    "walk.dimensions": Setting(int, 128, "Width of the skip-gram embeddings.", at_least=1, at_most=4096),
    "walk.window": Setting(int, 10, "Skip-gram's context on each side.", at_least=1, at_most=10_000),
}
PAPER_DEFAULTS = {
    "model.hidden": 32,
    "model.latent": 16,
    "model.scaling": "standard",
    "utility.steps": 50,
    "utility.learning_rate": 0.01,
    "fair.steps": 20,
}
