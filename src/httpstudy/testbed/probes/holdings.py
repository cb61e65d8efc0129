"""What a server's processes hold: memory of their own, and open descriptors."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from httpstudy.testbed.system.processes import has_ended

# Pages of files are left out, since they come and go with the kernel's cache. A page that
# several processes share is divided among them, so a fork does not double the sum.
_OWN_MEMORY = re.compile(r"^(?:Pss_Anon|SwapPss): +(\d+) kB$", re.MULTILINE)


def memory_kib(pids: Sequence[int]) -> int | None:
    """Return their anonymous memory, resident or swapped out; None if /proc does not tell."""
    return _total(_memory_kib_of, pids)


def descriptors(pids: Sequence[int]) -> int | None:
    """Return how many descriptors they have open; None if /proc does not tell."""
    return _total(_descriptors_of, pids)


def _memory_kib_of(pid: int) -> int:
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    resident_kib, swapped_kib = _OWN_MEMORY.findall(rollup)  # Linux has both since 5.3
    return int(resident_kib) + int(swapped_kib)


def _descriptors_of(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def _total(held_by: Callable[[int], int], pids: Sequence[int]) -> int | None:
    total = 0
    for pid in pids:
        try:
            total += held_by(pid)
        except (OSError, ValueError):
            if not has_ended(pid):
                return None
    return total
