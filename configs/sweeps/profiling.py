"""fairadj sweep --sweep=profiling --workdir=runs/profiling

The profiling study's tables under one protocol, with two baselines, and on Pokec both ways to debias.
"""


def get_sweep() -> list[dict]:
    pokec = {"preset": "profiling_pokec", "num_splits": 10, "data.numbers": "categories"}
    grids: list[dict] = [pokec | {"method": ["majority", "logistic"]}]
    # A model's points follow each other, so that they share its undebiased fits.
    for method in ("catgcn", "rhgn"):
        debiased = pokec | {"method": method, "fair.gap": ["sp_gap", "eo_gap"]}
        grids += [
            pokec | {"method": method},
            debiased | {"fair.method": "thresholds", "fair.strength": [0.25, 0.5, 0.75, 1.0]},
            debiased | {"fair.method": "weights", "fair.strength": [0.5, 1.0]},
        ]
    unc28 = {"preset": "profiling_unc28", "num_splits": 10}
    return [*grids, unc28 | {"method": ["majority", "logistic", "catgcn", "rhgn"]}]
