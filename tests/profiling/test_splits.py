"""`fairadj split` writes what `data.splits` reads."""

import json
from pathlib import Path

import pandas as pd
import pytest
from shop_files import as_flags, shop_tables, write_shop


@pytest.fixture
def flags(fairadj, tmp_path):
    tables = shop_tables(100)
    tables["users"]["height"] = range(100)
    tables["users"].loc[0, "taste"] = ""
    settings = write_shop(tmp_path, tables) | {"method": "logistic", "data.features": "all", "num_splits": 2}
    flags = ["--config=profiling_custom", *as_flags(settings)]
    assert fairadj("split", *flags, "--config.seed=5", "--out=given").status == 0
    return flags


def test_exported_splits_give_the_run_that_their_seed_gives(fairadj, flags):
    given, drawn = (
        json.loads(fairadj("train", *flags, f"--config.{choice}", "--json").out)["splits"]
        for choice in ("data.splits=given", "seed=5")
    )
    assert given == drawn
    assert given[0] != given[1]
    features = pd.read_csv("given/features.csv").set_index(["feature", "id"]).value
    assert features["height", "u7"] == 7
    assert {name.partition("=")[0] for name, _ in features.index} == {"aisle", "brand", "city", "height"}


def test_one_split_may_lie_in_the_folder_itself_and_a_changed_one_is_another_run(fairadj, flags):
    words = ["train", *flags[:-1], "--config.data.splits=given/split_001", "--workdir=run"]
    test = Path("given/split_001/test.csv")
    tested = list(pd.read_csv(test).id)
    test.write_text("\n".join(["id", "u0", *tested]))
    assert "left out 1 user(s) who have no label" in " ".join(fairadj(*words).err.split())
    assert list(pd.read_csv("run/split_000/test_predictions.csv").id) == tested
    test.write_text("\n".join(["id", *tested[1:]]))
    assert "other input files" in " ".join(fairadj(*words).err.split())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda split: (split / "test.csv").write_text((split / "train.csv").read_text()),
            "both train.csv and test",
        ),
        (lambda split: (split / "test.csv").write_text("id\nu1\nnobody\n"), "'nobody'"),
        (lambda split: (split / "validation.csv").write_text("id\n"), "0 validated on"),
        (lambda split: (split / "validation.csv").unlink(), "there is no"),
        (lambda split: split.rename("elsewhere"), "holds 1 split(s), not num_splits=2"),
    ],
)
def test_mistakes_in_given_splits_are_named(fairadj, flags, spoil, message):
    spoil(Path("given/split_001"))
    outcome = fairadj("train", *flags, "--config.data.splits=given")
    assert outcome.status == 2
    assert message in " ".join(outcome.err.split())
