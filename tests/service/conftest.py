import pytest

from tests.harness.stack import STACKS, running_stack


@pytest.fixture(scope="session")
def embedded():
    with running_stack("embedded", webhook_retry_seconds=0.2, worker_nice=0) as stack:
        yield stack


@pytest.fixture(scope="session")
def production():
    with running_stack("production", webhook_retry_seconds=0.2, worker_nice=0) as stack:
        yield stack


@pytest.fixture(scope="session", params=STACKS)
def stack(request):
    """Each stack in turn, shared by all tests."""
    return request.getfixturevalue(request.param)
