"""A service that takes links at once, and the slow part that a run stores."""

import threading

import numpy as np
import pandas as pd
import pytest
from other_graphs import made_up_ratings

import fairadj_jax as fj
from fairadj_jax.api import service as serving
from fairadj_jax.links.ranker import regression, scorer

RATINGS, VIEWERS, FILMS = made_up_ratings()
RATINGS = RATINGS.sort_values("day", ignore_index=True)
PAST, LATER = RATINGS[:1400], RATINGS[1400:]


@pytest.fixture(scope="module")
def model():
    graph = fj.read_interactions(PAST, VIEWERS, FILMS, "gender", "maker", timestamp="day", weight="rating")
    return fj.fit(graph, "ranker", {"lists.limits": "exposure_gap=0.5"})


def lists_of(service, sources):
    return pd.concat([service.recommend(source) for source in sources], ignore_index=True)


def test_a_link_changes_the_next_list_and_works_nothing_out_again(model, monkeypatch):
    service = model.serve()
    monkeypatch.setattr(regression, "item_weights", None)
    before = service.recommend(5)
    service.observe([(5, before.target[0])])
    after = service.recommend(5)
    assert before.target[0] not in set(after.target)
    assert not np.allclose(before.score[1:], after.score[:-1])
    assert (service.staleness["links"], service.staleness["nodes"]) == (1, 0)


def test_a_stranger_gets_what_is_popular_now_and_then_a_list_of_their_own(model):
    service = model.serve()
    service.observe([(user, 79) for user in range(120)])
    assert service.recommend(900).target[0] == 79
    assert service.staleness["nodes"] == 0
    service, shares = model.serve(), []
    for user, genre in enumerate(FILMS.genre.unique(), 900):
        liked = PAST.film[FILMS.genre[PAST.film].to_numpy() == genre].value_counts().index[:5].tolist()
        service.observe([(user, film) for film in liked])
        top = service.recommend(user, k=5)
        assert set(top.source) == {user} and not set(top.target) & set(liked)
        shares.append(np.mean(FILMS.genre[top.target] == genre))
    assert np.mean(shares) > 0.5


def test_a_new_item_can_be_listed_at_once_and_unknown_candidates_are_counted(model):
    service = model.serve()
    assert sorted(service.recommend(900, candidates=[3, 500, "4.0", "gone"]).target) == [3, 4]
    assert service.skipped_candidates == 2
    service.observe([], new_items={"film": [500], "maker": ["studio"], "genre": ["drama"]})
    assert service.recommend(5, candidates=pd.DataFrame({"film": [500]})).target.tolist() == [500]
    service.observe([(user, 500) for user in range(10, 120)])
    assert 500 in set(service.recommend(5, k=81).target)
    assert 500 not in {*service.recommend(5, k=81, block=[500]).target, *service.recommend(10, k=81).target}


def test_a_request_that_is_not_for_one_id_or_whose_block_narrowly_misses_is_refused(model):
    service = model.serve()
    for source, block in (([5], None), (None, None), (5, ["#7"])):
        with pytest.raises(fj.InputError, match=r"one source's id|but '7' is"):
            service.recommend(source, block=block)
    first = service.recommend(900).target[0]
    assert first == service.recommend(900, block=[(901, first), "nobody"]).target[0]
    assert first not in set(service.recommend(900, block=[first]).target)


def test_after_a_refresh_the_lists_are_those_of_a_model_that_is_built_again(model):
    joined = pd.DataFrame({"user": [700], "gender": ["F"], "likes": ["drama"]})
    strangers = pd.DataFrame({"user": [901, 900, 700], "film": [3, 600, 3], "rating": 4, "day": 400})
    later, service = pd.concat([LATER, strangers], ignore_index=True), model.serve()
    for rows in np.array_split(np.arange(len(later)), 20):
        service.observe(later.iloc[rows])
    service.observe(None, joined)
    service.refresh()
    sources = [0, 1, 700, 900, 901]
    pd.testing.assert_frame_equal(
        lists_of(service, sources), lists_of(model.extended(joined, later).serve(), sources)
    )
    assert service.staleness["links"] == 0


def test_requests_and_links_go_on_during_a_refresh(model, monkeypatch):
    service, begun, go_on = model.serve(), threading.Event(), threading.Event()

    def slowly(*arguments, build=serving.with_observed, **named):
        begun.set()
        assert go_on.wait(60)
        return build(*arguments, **named)

    monkeypatch.setattr(serving, "with_observed", slowly)
    first, second = service.recommend(5).target[:2]
    service.observe([(5, first)])
    (refreshing := threading.Thread(target=service.refresh)).start()
    assert begun.wait(60)
    service.observe([(5, second)])
    assert not {first, second} & set(service.recommend(5).target)
    go_on.set()
    refreshing.join()
    assert not {first, second} & set(service.recommend(5).target)
    assert service.staleness["links"] == 1


def test_what_is_held_apart_never_outgrows_the_graph(model, monkeypatch):
    monkeypatch.setattr(serving, "_FEWEST_HELD", 0)
    service = model.serve()
    service.observe([(user, film) for user in range(1000, 1030) for film in range(60)])
    assert service.staleness["links"] == 0


def test_a_run_stores_its_slow_part_which_holds_nobody_who_is_removed(model, monkeypatch, tmp_path):
    monkeypatch.setattr(scorer, "_STORED_FROM", 0)
    model.save(tmp_path / "run")
    (smaller := model.extended(remove_nodes=[7])).save(tmp_path / "smaller")
    stored = [np.load(file) for file in (tmp_path / "smaller").rglob("*factors*.npy")]
    assert stored and all(len(array) == 199 for array in stored)
    expected = model.recommend()
    pd.testing.assert_frame_equal(
        fj.load_model(tmp_path / "run").extended(remove_nodes=[7]).recommend(), smaller.recommend()
    )

    with monkeypatch.context() as patch:
        patch.setattr(regression, "item_weights", None)
        patch.setattr(regression, "leading_directions", None)
        pd.testing.assert_frame_equal(fj.load_model(tmp_path / "run").recommend(), expected)
    next((tmp_path / "run").rglob("*inverse.npy")).write_bytes(b"cut")
    pd.testing.assert_frame_equal(fj.load_model(tmp_path / "run").recommend(), expected)
