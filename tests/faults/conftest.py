import pytest

from panelsift.simulation import simulate_study
from tests.harness.stack import STACKS, running_stack


@pytest.fixture(scope="module", params=STACKS)
def stack(request):
    """Its own, since these tests kill parts of it."""
    with running_stack(request.param, toy_kind=True, lease_seconds=2, worker_nice=0) as stack:
        stack.dataset_id = stack.upload(simulate_study())
        yield stack
