import pytest
from audited import QUICK, blind_lists, made_up_people, made_up_predictions

from fairadj_jax import Audit, InputError, audit_lists, audit_predictions

GOOD = made_up_predictions(10)
SPOILT = GOOD.assign(prediction=GOOD.prediction.where((GOOD.age == "old") | (GOOD.index % 2 == 0), 0))


@pytest.fixture(scope="module")
def audits():
    return [audit_predictions(frame, "age", statistics=QUICK) for frame in (GOOD, SPOILT)]


def test_symmetric_intervals_add_in_quadrature(audits):
    good, spoilt = (audit.metrics["accuracy"] for audit in audits)
    change, radius = (
        audits[1].compare(audits[0])["accuracy"],
        abs(complex(*(e.high - e.value for e in (good, spoilt)))),
    )
    assert change.value == spoilt.value - good.value
    assert (change.low, change.high) == pytest.approx((change.value - radius, change.value + radius))


@pytest.mark.parametrize(
    ("after", "before", "margins", "outcome"),
    [
        (1, 0, {"eo_gap": 0.1}, "fail"),
        (0, 1, {"eo_gap": 0, "macro_f1": 0.01}, "pass"),
        (1, 0, {"macro_f1": 0.001}, "fail"),
        (0, 0, {"eo_gap": 0.15}, "pass"),
        (0, 0, {"eo_gap": 0.01}, "inconclusive"),
    ],
)
def test_the_gate_on_regressions(audits, after, before, margins, outcome):
    assert audits[after].gate(fail_worse=margins, before=audits[before]).outcome == outcome


def test_unlike_audits_are_not_compared(audits):
    people = made_up_people()
    short, long = (audit_lists(blind_lists(people, k), people, "gender", statistics=QUICK) for k in (2, 9))
    assert long.compare(short)["reach"].low > 0 and long.compare(short)["reach"].trend is None
    assert "the k was 2" in long.gate(fail_worse={"exposure_gap": 0.9}, before=short).checks[0].reason
    with pytest.raises(InputError, match="cannot be compared"):
        long.compare(audits[0])


def test_a_saved_audit_loads_whole(audits, tmp_path):
    (tmp_path / "saved.json").write_text(audits[0].to_json())
    assert Audit.load(tmp_path / "saved.json").to_json() == audits[0].to_json()


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 1}', '{"format_version": 2}'])
def test_other_json_is_refused(text, tmp_path):
    (tmp_path / "saved.json").write_text(text)
    with pytest.raises(InputError, match=r"saved\.json"):
        Audit.load(tmp_path / "saved.json")
