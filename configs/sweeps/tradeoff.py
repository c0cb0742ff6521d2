"""fairadj sweep --sweep=tradeoff --config=cora --config.num_splits=3

Each method along its own fairness knob, on any graph: the comparison of the paper's Figure 1.
"""


def get_sweep() -> list[dict]:
    return [
        {"method": "vgae"},
        {"method": "fairadj", "fair.steps": [1, 5, 20]},
        {"method": "adversarial", "adversarial.weight": [1, 5, 10, 20, 30, 50]},
        {"method": "fairdrop"},
        {"method": "fairadj_plus", "plus.penalty": [0, 0.3, 1, 3]},
        # The baseline to beat: no penalty, and one validated constant for inter pairs.
        {"method": "fairadj_plus", "plus.penalty": 0, "shift.strength": [0.5, 0.75, 1]},
    ]
