import pytest

from tests.harness.storm import weather


@pytest.mark.parametrize(("name", "n_faults"), [("embedded", 12), ("production", 16)])
def test_every_kind_of_fault_once(name, n_faults):
    tally = weather(name, n_jobs=n_faults, n_faults=n_faults)
    assert tally.problems == []
    assert tally.n_right == n_faults
    assert tally.n_retries > 5  # more than the crashing shard accounts for, so the faults did strike
