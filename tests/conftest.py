import numpy as np
import pytest


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keep the tests, and the kernels that they start, out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HTTPSTUDY_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(20221015)


def pytest_make_parametrize_id(val):
    """Gzipped bytes hold the time, and parallel workers must agree on every test's name."""
    return "bytes" if isinstance(val, bytes) else None
