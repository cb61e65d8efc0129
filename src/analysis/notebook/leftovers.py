"""When a cell fails, the kernel forgets what is left over from the notebook's earlier run.

An error does not reliably end Run All. JupyterLab sends one request for each cell, and ipykernel
aborts only those that it has received when the error comes. The later ones run, as do the cells of
a user who goes on with Shift-Enter, and they would find the previous study in their variables.
"""

import re
import sys
import warnings
from functools import cache
from typing import Any, NamedTuple

from analysis.errors import Unanswered
from analysis.notebook.cell_names import CellNames, names_in

_MAGIC_AROUND_PYTHON = re.compile(r"^%%.*|%time\b *")


class _Assignment(NamedTuple):
    """A variable as one cell assigned it. The `cell` is empty if it ran before a study opened."""

    name: str
    cell: str


class Leftovers:
    """Follows which variables of an IPython shell are computed from which.

    A variable is out of date once a cell that it rests on has run again and given another value.
    That is usual while one works, so nothing happens until a cell fails. Then the variables that
    are out of date go, and so do those that the cell did not get to assign, with all that rests on
    them.
    """

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._rests_on: dict[str, set[_Assignment]] = {}
        self._outdated: set[str] = set()
        self._forgotten: dict[str, int] = {}  # with the number of the cell that failed
        self._before: dict[str, Any] = {}
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self._after_cell)
        if not shell.custom_exceptions:  # a shell has room for one handler, and the user's stays
            shell.set_custom_exc((NameError,), self._show_name_error)

    def _before_cell(self, _info: Any) -> None:
        self._before = dict(self._shell.user_ns)

    def _after_cell(self, result: Any) -> None:
        if result is None:  # it was cancelled
            return
        cell = getattr(result.info, "cell_id", None) or result.info.raw_cell
        names = self._names_in(result.info.raw_cell)
        changed = {name for name in names.assigns if self._has_changed(name)}
        self._before = {}

        if result.success:
            given = names.assigns
        elif isinstance(result.error_in_exec, Unanswered):
            given = changed & names.needs  # its own tables hold no answer for other cells to show
        else:
            given = changed
        self._record(cell, names.needs, given, changed)
        if not result.success:
            self._forget(self._left_over(names, given), self._first_to_fail(result))

    def _names_in(self, raw_cell: str) -> CellNames:
        source = _MAGIC_AROUND_PYTHON.sub("", raw_cell)
        with warnings.catch_warnings(action="ignore"):  # the shell has shown them
            try:
                return names_in(self._shell.transform_cell(source))
            except SyntaxError:
                return names_in(source)

    def _has_changed(self, name: str) -> bool:
        if name not in self._shell.user_ns:
            return False
        if name not in self._before:
            return True
        old, new = self._before[name], self._shell.user_ns[name]
        if isinstance(old, str) and isinstance(new, str):
            return old != new
        return old is not new

    def _record(self, cell: str, needs: set[str], given: set[str], changed: set[str]) -> None:
        """Note what the values that a cell has given rest on, and what they put out of date."""
        sources: set[_Assignment] = set()
        for name in needs:
            sources |= self._rests_on.get(name, {_Assignment(name, "")})
        needs_outdated = bool(needs & self._outdated)

        replaced = {_Assignment(name, cell) for name in changed}
        self._outdated |= {name for name, own in self._rests_on.items() if own & replaced}
        for name in given:
            self._rests_on[name] = sources | {_Assignment(name, cell)}
            self._forgotten.pop(name, None)
        if needs_outdated:
            self._outdated |= given
        else:
            self._outdated -= given

    def _left_over(self, names: CellNames, given: set[str]) -> set[str]:
        """Return the variables to forget. What the cell needs stays, so that it can be mended."""
        missed = names.assigns - given - names.needs
        resting_on_missed = {
            name
            for name, sources in self._rests_on.items()
            if any(source.name in missed for source in sources)
        }
        return self._outdated | missed | (resting_on_missed - given - names.needs)

    def _first_to_fail(self, result: Any) -> int:
        """Return the number of a cell that failed, or of the one whose failure it only follows."""
        error = result.error_in_exec
        if isinstance(error, NameError) and error.name in self._forgotten:
            return self._forgotten[error.name]
        return int(result.execution_count)

    def _forget(self, names: set[str], failed_cell: int) -> None:
        for name in names:
            self._shell.user_ns.pop(name, None)
            self._rests_on.pop(name, None)
            self._forgotten[name] = failed_cell
        self._outdated = set()

    def _show_name_error(self, _shell: Any, _kind: Any, error: Any, *_: Any, **__: Any) -> None:
        """Show the lack of a forgotten variable as one line that names the cause."""
        if error.name in self._forgotten:
            line = (
                f"No result: this needs `{error.name}`, which has no value since cell "
                f"[{self._forgotten[error.name]}] stopped. See to that cell, then run all cells."
            )
            error._render_traceback_ = lambda: [line]
        self._shell.showtraceback(running_compiled_code=True)


def forget_leftovers_on_errors() -> None:
    """Have this kernel forget its leftovers whenever a cell fails. Elsewhere it does nothing."""
    if "IPython" not in sys.modules:
        return
    shell = sys.modules["IPython"].get_ipython()
    if hasattr(shell, "kernel"):
        _leftovers_of(shell)


@cache
def _leftovers_of(shell: Any) -> Leftovers:
    return Leftovers(shell)
