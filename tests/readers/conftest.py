from itertools import count
from pathlib import Path

import pytest

from analysis import summarize


@pytest.fixture(scope="session")
def sample_text():
    """The text of a file in tests/samples."""
    return lambda name: (Path(__file__).parents[1] / "samples" / name).read_text(encoding="utf-8")


@pytest.fixture(scope="session")
def summary_of(tmp_path_factory):
    """`summarize` for text or bytes. It lasts the session so that property tests can use it."""
    folder, numbers = tmp_path_factory.mktemp("raw"), count()

    def summary_of(content):
        path = folder / f"raw{next(numbers)}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        try:
            return summarize(path)
        finally:
            path.unlink()

    return summary_of
