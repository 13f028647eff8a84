import pytest

from studies.tolerance import FILE, TOLERANCES, departures


@pytest.mark.parametrize(
    ("new", "fails"), [(0.89, False), (0.85, True), (0.91, True), (None, True), (float("nan"), True)]
)
def test_a_score_may_move_only_a_little(new, fails):
    diff = {name: {"old": 1, "new": 1} for name in TOLERANCES} | {"accuracy": {"old": 0.88, "new": new}}
    assert len(departures({FILE: diff})) == fails
