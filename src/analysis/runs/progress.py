"""A progress bar for a long load, in a terminal or a notebook."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

BAR_DELAY_S = 1.0


@contextmanager
def progress_bar(runs: int, wanted: bool | None) -> Iterator[Callable[[int], object]]:
    """Give a function to call with each number of runs that were read.

    With `wanted` None, the bar shows only if someone is watching.
    """
    if wanted is None:
        wanted = os.environ.get("HTTPSTUDY_PROGRESS") != "0" and _is_watched()
    if not wanted:
        yield lambda _: None
        return
    from tqdm import tqdm

    screen = _CellLine() if _kernel_shell() else sys.stderr
    with tqdm(
        total=runs, desc="Reading", unit=" runs", delay=BAR_DELAY_S, leave=False, file=screen
    ) as bar:
        yield bar.update


class _CellLine:
    """A line of a cell's output that is redrawn in place. On stderr, a red block would stay."""

    def __init__(self) -> None:
        self._display: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        line = text.strip()
        if self._display is None:
            if line:
                self._display = display({"text/plain": line}, raw=True, display_id=True)
        elif line:
            self._display.update({"text/plain": line}, raw=True)
        else:
            self._display.update({"text/html": ""}, raw=True)


def _kernel_shell() -> Any:
    """Return IPython's shell if this is a notebook's kernel, and otherwise None."""
    if "IPython" not in sys.modules:
        return None
    shell = sys.modules["IPython"].get_ipython()
    return shell if hasattr(shell, "kernel") else None


def _is_watched() -> bool:
    """Return whether this is a terminal, or a notebook that takes input, unlike papermill's."""
    shell = _kernel_shell()
    if shell is None:
        return sys.stderr is not None and sys.stderr.isatty()
    request = getattr(shell, "parent_header", None) or {}
    return bool(request.get("content", {}).get("allow_stdin"))
