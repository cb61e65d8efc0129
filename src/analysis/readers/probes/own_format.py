"""What the readers of the files that `httpstudy measure` writes share."""

from analysis.errors import DataError
from analysis.readers.source import Source


def later_release_error(source: Source) -> DataError:
    """Return the error to raise about a file whose format has an unknown number."""
    return source.error("written by a later release; upgrade httpstudy", 1)
