"""Every run behind docs/results.md, as parts of one sweep. The most important come first."""

from typing import Any

from fairadj_jax.sweep.grid import Grid

FULL, FEW = 20, 3

PAPER_GRAPHS = ["facebook1684", "cora", "citeseer_paper", "unc28", "oklahoma97"]
SMALL_GRAPHS = [*PAPER_GRAPHS, "citeseer"]
PUBMEDS = ["pubmed_paper", "pubmed"]

# The smaller of the two T₂ in each of the paper's tables; the larger is the presets' 20.
SHORT_STEPS = dict.fromkeys([*SMALL_GRAPHS, *PUBMEDS], 5) | {
    "facebook1684": 1,
    "citeseer": 2,
    "citeseer_paper": 2,
}

ABLATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "VGAE": ("vgae", {}),
    "Encoder": ("fairadj_plus", {"plus.penalty": 0, "fair.steps": 0}),
    "Encoder, penalty": ("fairadj_plus", {"fair.steps": 0}),
    "Encoder, penalty, weights": ("fairadj_plus", {}),
}


def _on(
    presets: list[str], num_splits: int, methods: list[str], varied: dict[str, Any] | None = None
) -> list[Grid]:
    """Pubmed is large and runs without features, so it has few splits."""
    return [
        {"preset": [preset], "method": methods, "num_splits": [num_splits], **(varied or {})}
        | ({"data.features": ["none"], "num_splits": [FEW]} if preset in PUBMEDS else {})
        for preset in presets
    ]


PARTS: dict[str, list[Grid]] = {
    "vgae": _on(SMALL_GRAPHS, FULL, ["vgae"]),
    "fairadj": _on(SMALL_GRAPHS, FULL, ["fairadj"], {"fair.steps": [20]}),
    "plus": _on(SMALL_GRAPHS, FULL, ["fairadj_plus"]),
    "dense": _on(["cora", "citeseer_paper"], FEW, ["fairadj"], {"fair.support": ["all"]}),
    "walks": _on(SMALL_GRAPHS, FEW, ["node2vec", "fairwalk"]),
    "adversarial": _on(PAPER_GRAPHS, FEW, ["adversarial"], {"adversarial.weight": [1, 5, 10, 20, 30, 50]}),
    "baselines": _on(SMALL_GRAPHS, FEW, ["fairdrop", "adamic_adar"]),
    "steps": [
        *_on(PAPER_GRAPHS, FEW, ["fairadj"], {"fair.steps": [1, 2, 5, 10]}),
        *(
            grid
            for preset in SMALL_GRAPHS
            for grid in _on([preset], FULL, ["fairadj"], {"fair.steps": [SHORT_STEPS[preset]]})
        ),
    ],
    "pubmed_baselines": _on(PUBMEDS, FEW, ["vgae", "node2vec", "fairwalk", "adamic_adar"]),
    "pubmed_fairadj": _on(PUBMEDS, FEW, ["fairadj"], {"fair.steps": [5, 20]}),
}
