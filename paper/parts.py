"""Every run behind docs/results.md, as parts of one sweep. The most important come first."""

from typing import Any

from fairadj_jax.runs.grid import Grid

FULL, SOME, FEW = 20, 5, 3

PAPER_GRAPHS = ["facebook1684", "cora", "citeseer_paper", "unc28", "oklahoma97"]
SMALL_GRAPHS = [*PAPER_GRAPHS, "citeseer"]
PUBMEDS = ["pubmed_paper"]

# The smaller of the two T₂ in each of the paper's tables; the larger is the presets' 20.
SHORT_STEPS = dict.fromkeys([*SMALL_GRAPHS, *PUBMEDS], 5) | {
    "facebook1684": 1,
    "citeseer": 2,
    "citeseer_paper": 2,
}

PARITY_GRAPHS = ["cora", "oklahoma97"]

# Each rung adds one part of FairAdj+ to the one before; the last is the preset.
ABLATIONS: dict[str, dict[str, Any]] = {
    "Encoder": {"plus.penalty": 0, "fair.steps": 0, "plus.common_neighbours": False},
    "+ common neighbours": {"plus.penalty": 0, "fair.steps": 0},
    "+ penalty": {"fair.steps": 0},
    "+ learned weights": {},
}
_PARITY = {"plus.criterion": ["parity"], "plus.penalty": [1, 4, 16]}


def _on(
    presets: list[str], num_splits: int, methods: list[str], varied: dict[str, Any] | None = None
) -> list[Grid]:
    """Pubmed is large and runs without features, so it has few splits."""
    return [
        {"preset": [preset], "method": methods, "num_splits": [num_splits], "lists.k": [0], **(varied or {})}
        | ({"data.features": ["none"], "num_splits": [FEW]} if preset in PUBMEDS else {})
        for preset in presets
    ]


PARTS: dict[str, list[Grid]] = {
    "vgae": _on(SMALL_GRAPHS, FULL, ["vgae"]),
    "fairadj": _on(SMALL_GRAPHS, FULL, ["fairadj"], {"fair.steps": [20]}),
    "plus": _on(SMALL_GRAPHS, FULL, ["fairadj_plus"]),
    "no_preset": _on(
        ["custom"], FULL, ["vgae", "fairadj_plus"], {"data.name": ["reed98_full"], "data.sensitive": ["year"]}
    ),
    "dense": _on(["cora", "citeseer_paper"], FEW, ["fairadj"], {"fair.support": ["all"]}),
    "walks": _on(SMALL_GRAPHS, FEW, ["node2vec", "fairwalk"]),
    "adversarial": _on(PAPER_GRAPHS, FEW, ["adversarial"], {"adversarial.weight": [1, 5, 10, 20, 30, 50]}),
    "baselines": _on(SMALL_GRAPHS, FEW, ["fairdrop", "adamic_adar"]),
    "frontier": [
        *_on(SMALL_GRAPHS, FEW, ["fairadj_plus"], {"plus.penalty": [0, 0.5, 2, 8, 32]}),
        *_on(SMALL_GRAPHS, FEW, ["fairadj_plus"], _PARITY),
        *_on(SMALL_GRAPHS, FEW, ["fairadj_plus"], {"plus.penalty": [0], "shift.strength": [0.5, 0.75, 1]}),
    ],
    "parity": _on(PARITY_GRAPHS, FULL, ["fairadj_plus"], _PARITY),
    "ablation": [
        grid
        for settings in ABLATIONS.values()
        for grid in _on(
            PAPER_GRAPHS, SOME, ["fairadj_plus"], {key: [value] for key, value in settings.items()}
        )
    ],
    "sampled": _on(["cora", "unc28"], FULL, ["fairadj"], {"utility.loss": ["sampled"]}),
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
