import pytest

from rlrun.engine.factory.threads import limit_threads


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with limit_threads(1, with_torch=True):
        yield
