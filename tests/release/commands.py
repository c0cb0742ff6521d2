"""The commands that wrote the fixtures. None names a folder, so each has its default one under runs/."""


def _flags(settings):
    return [f"--config.{key}={value}" for key, value in settings.items()]


_GRAPH = {"data.edges": "friendships.csv", "data.sensitive": "gender"}
_LINKS = _GRAPH | {"data.nodes": "people.csv", "data.test_fraction": 0.25}
_NETWORK = {"model.hidden": 4, "model.latent": 2, "rounds": 1, "utility.steps": 10, "fair.steps": 2}
_USERS = _GRAPH | {"data.users": "people.csv", "data.label": "club", "data.features": "town"}
_CLASSIFIER = {"data.test_fraction": 0.4, "model.hidden": 4, "catgcn.fields": 2, "utility.steps": 5}

PLUS_RUN = ["train", "--config=custom", *_flags(_LINKS | _NETWORK)]
LINK_RUN = [*PLUS_RUN, "--config.method=fairadj", "--config.baseline=vgae"]
PROFILING_RUN = ["train", "--config=profiling_custom", *_flags(_USERS | _CLASSIFIER)]
SWEEP = ["sweep", "--config=custom", *_flags(_LINKS | {"method": "adamic_adar"}), "--grid=seed=0,1"]
