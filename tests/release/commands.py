"""The commands that wrote the fixtures. Those of 0.1.0 name no folder, so each has its default one."""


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

_LISTS = {"lists.k": 3, "lists.limits": "exposure_gap=0.05", "ranker.steps": 50, "ranker.networks": 1}
_SHOP = {"data.interactions": "purchases.csv", "data.items": "items.csv", "data.item_sensitive": "maker"}
FORMAT_2_RUNS = {
    name: ["train", f"--config={preset}", *_flags(settings | _LISTS), f"--workdir=runs/{name}"]
    for name, preset, settings in (
        ("ranker", "recommender", _LINKS),
        ("without_groups", "recommender", _LINKS | {"data.directed": True, "lists.use_groups": False}),
        ("items", "user_item", _SHOP),
        ("ease", "user_item", _SHOP | {"method": "ease"}),
    )
}
