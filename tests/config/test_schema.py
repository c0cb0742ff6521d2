import dataclasses
import subprocess
import sys

import pytest
from graphs import awkward_graph

from fairadj_jax.config import flatten, load_config, resolve, result_settings
from fairadj_jax.data.synthetic import user_item_graph
from fairadj_jax.links.methods import METHODS
from fairadj_jax.links.settings import SCHEMA
from fairadj_jax.runs.folder import run_name
from fairadj_jax.training.trial import Trial


def name_of(method, **overrides):
    return run_name(resolve(load_config("cora", {"method": method, **overrides})), {})


@pytest.mark.parametrize(
    ("reader", "other", "key"),
    [
        ("fairadj_plus", "fairadj", "plus.penalty"),
        ("fairadj", "vgae", "fair.steps"),
        ("vgae", "adamic_adar", "model.hidden"),
        ("node2vec", "fairwalk", "walk.p"),
    ],
)
def test_a_key_identifies_the_runs_of_the_methods_that_read_it(reader, other, key):
    assert name_of(reader, **{key: 7}) != name_of(reader)
    assert name_of(other, **{key: 7}) == name_of(other)


def test_a_key_newer_than_a_stored_run_has_its_default():
    stored = flatten(resolve(load_config("custom")))
    older = {key: value for key, value in stored.items() if key not in ("model.hidden", "plus.dropout")}
    assert result_settings(older) == result_settings(stored)


@dataclasses.dataclass
class Watched:
    """A config that notes which keys are read."""

    config: object
    keys: set
    prefix: str = ""

    def __getattr__(self, name):
        value = getattr(self.config, name)
        if hasattr(value, "items"):
            return Watched(value, self.keys, f"{self.prefix}{name}.")
        self.keys.add(self.prefix + name)
        return value


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
def test_a_method_reads_only_the_keys_that_it_declares(name):
    config = Watched(resolve(load_config("custom", {"method": name, "rounds": 1, "utility.steps": 1})), set())
    graph = awkward_graph() if "undirected" in METHODS[name].graphs else user_item_graph(40, 30, 300)
    METHODS[name].fit(graph, config, Trial())
    assert config.keys <= METHODS[name].settings.keys() | SCHEMA.shared.keys()


def test_settings_are_declared_without_jax():
    program = (
        "import sys; from fairadj_jax.config import load_config, preset_names, resolve;"
        "[resolve(load_config(name)) for name in preset_names()]; sys.exit('jax' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
