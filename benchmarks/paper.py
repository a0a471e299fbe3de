"""The paper's experiments: python -m benchmarks.paper EXPERIMENT DATASET RECIPE [ONLY ...]

ONLY picks rows by a setting's name or value.
"""

import sys

from benchmarks.commands import row, train_and_evaluate
from benchmarks.data import dataset

METRICS = [f"{name}@{k}" for name in ("precision", "recall", "ndcg") for k in (10, 20)]
FUSIONS = ("learned", "fixed", "graphsage", "sociallgn")
SWEEPS = {
    "order": (1, 2, 3, 4, 5, 6),
    "regularization": (0.0, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2),
    "a": (-0.5, 0.0, 0.3, 1.0, 2.0),
    "b": (-0.9, -0.5, 0.0, 1.0, 2.0),
    "alpha": (0.0, 0.1, 0.3, 0.5, 1.0),
}
RECIPES = {
    "paper": {"recipe": "paper"},
    "short": {"recipe": "paper", "learning_rate": 0.006, "check_every": 100, "max_steps": 2500},
    "fast": {},
}
EXPERIMENTS = {
    "models": [{"model": name} for name in ("bpr", "lightgcn", "sociallgn", "jgcf", "socialjgcf")],
    "fusions": [*({"fusion": name} for name in FUSIONS), {"user_tables": 2}],
    "sweeps": [{name: value} for name, values in SWEEPS.items() for value in values],
}


def main(experiment, name, recipe, *only):
    row("Setting", "Steps", "Seconds", *METRICS, *(f"cold {metric}" for metric in METRICS))
    for change in EXPERIMENTS[experiment]:
        if only and not {*only} & {*change, *change.values()}:
            continue
        # Vectors alone and nothing tuned, so that each row differs only in its one setting.
        settings = RECIPES[recipe] | {"tune": False, "blend": False} | change
        scores, cost, manifest = train_and_evaluate(dataset(name), **settings)
        figures = [scores[group][metric] for group in ("all", "cold") for metric in METRICS]
        row(change, manifest.settings["steps"], round(cost.seconds), *figures)


if __name__ == "__main__":
    main(*sys.argv[1:])
