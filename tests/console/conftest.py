import pytest

from tests.console.visitor import Visitor
from tests.harness.stack import running_stack


@pytest.fixture(scope="session")
def service():
    with running_stack("embedded", worker_nice=0) as stack:
        yield stack


@pytest.fixture
def visit(browser, service):
    """Opens a browser of its own, signed in if given a key. Afterwards, none may have logged an error."""
    visitors = []

    def open_browser(key=None, url=service.url):
        visitors.append(Visitor(browser, url))
        if key:
            visitors[-1].sign_in(key)
        return visitors[-1]

    yield open_browser
    for visitor in visitors:
        visitor.page.context.close()
    assert [fault for visitor in visitors for fault in visitor.faults] == []
