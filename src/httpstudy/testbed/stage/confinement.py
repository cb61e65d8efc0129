"""Control groups that leave a server little memory, a slow disk or a part of its cores.

One more counts its CPU time. They are made below the group that we are in, so whatever limits
that group has still hold.
"""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from httpstudy.testbed.conditions.condition import Level
from httpstudy.testbed.probes.cpu_account import CpuAccount
from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.processes import contained

ROOT = Path("/sys/fs/cgroup")
DELEGATED = "HTTPSTUDY_CGROUP"  # names a group of version 2 that is ours and has no processes
# Of version 1.
_CONTROLLERS = {"memory_limit_mib": "memory", "disk_reads_per_s": "blkio", "server_share": "cpu"}
_PERIOD_US = 10_000  # in which a server gets its share. Linux's own, 100 ms, would stall clients.
_LEAST_QUOTA_US = 1000  # that Linux takes, so a share below a tenth has a longer period


class Confinement:
    """The groups of one run, named after its scratch folder."""

    def __init__(self, limits: Mapping[str, Level], scratch: Path, cores: int = 1) -> None:
        self._limits = limits
        self._scratch = scratch
        self._cores = cores
        self._groups = {name: _home(_CONTROLLERS[name]) / scratch.name for name in limits}
        self.account = CpuAccount(_home_of_version_2() / scratch.name)

    def impose(self, files: Sequence[Path]) -> None:
        """Set the limits, and fill what cache they allow with the files, the last ones foremost."""
        limits = self._limits
        needs_disk = "memory_limit_mib" in limits or "disk_reads_per_s" in limits
        disk = _disk_of(self._scratch) if needs_disk else ""
        self.account.open()
        try:
            for group in self._groups.values():
                group.mkdir(exist_ok=True)
            if "server_share" in limits:
                self._limit_cpu(float(limits["server_share"]))
            if "memory_limit_mib" in limits:
                self._limit_memory(limits["memory_limit_mib"])
            if limits and files:
                _evict(files)  # a cached page stays on the account of whoever touched it first
                subprocess.run(["cat", *files], stdout=subprocess.DEVNULL, preexec_fn=self.join)
            if "disk_reads_per_s" in limits:  # last, so that it does not slow the filling
                self._limit_disk(disk, limits["disk_reads_per_s"])
        except (OSError, subprocess.SubprocessError) as error:
            cause = error.strerror if isinstance(error, OSError) else "a process cannot join it"
            raise RunFailed(f"no control group can impose the limit: {cause}") from None

    @contextmanager
    def whole_cores(self) -> Iterator[None]:
        """Lift the limit on the server's share of its cores, until the block ends."""
        if "server_share" not in self._limits:
            yield
            return
        self._limit_cpu(1)
        yield
        self._limit_cpu(float(self._limits["server_share"]))

    def join(self) -> None:
        """Move this process into the groups."""
        self.account.join()
        for group in self._groups.values():
            (group / "cgroup.procs").write_text(str(os.getpid()))

    def kills(self) -> int:
        """Return how many processes the kernel has killed for lack of memory."""
        if "memory_limit_mib" not in self._groups:
            return 0
        name = "memory.events" if _unified() else "memory.oom_control"
        events = (self._groups["memory_limit_mib"] / name).read_text()
        match = re.search(r"^oom_kill (\d+)", events, re.MULTILINE)
        return int(match[1]) if match else 0

    def remove(self) -> None:
        """Remove the groups, which is possible once every process in them has ended."""
        self.account.close()
        for group in self._groups.values():
            with suppress(OSError):
                group.rmdir()

    def _limit_cpu(self, share: float) -> None:
        group = self._groups["server_share"]
        cores = share * self._cores
        quota_us = max(round(cores * _PERIOD_US), _LEAST_QUOTA_US)
        period_us = max(_PERIOD_US, round(_LEAST_QUOTA_US / cores))
        if _unified():
            _set(group / "cpu.max", f"{quota_us} {period_us}")
        else:
            _set(group / "cpu.cfs_period_us", str(period_us))
            _set(group / "cpu.cfs_quota_us", str(quota_us))

    def _limit_memory(self, mib: Level) -> None:
        name = "memory.max" if _unified() else "memory.limit_in_bytes"
        _set(self._groups["memory_limit_mib"] / name, f"{mib}M")

    def _limit_disk(self, disk: str, reads_per_s: Level) -> None:
        group = self._groups["disk_reads_per_s"]
        if _unified():
            _set(group / "io.max", f"{disk} riops={reads_per_s}")
        else:
            _set(group / "blkio.throttle.read_iops_device", f"{disk} {reads_per_s}")


def _set(control: Path, value: str) -> None:
    with control.open("r+") as stream:  # which fails where there is no such control
        stream.write(value)


def obstacle(limits: Mapping[str, Level]) -> str:
    """Return why these limits cannot be imposed here, found by imposing them. Empty if they can."""

    def attempt(scratch: Path) -> str:
        (scratch / "file").touch()
        try:
            Confinement(limits, scratch).impose([scratch / "file"])
        except RunFailed as error:
            return str(error)
        return ""

    return contained(attempt, lambda scratch: Confinement(limits, scratch).remove())


def _unified() -> bool:
    """Return whether control groups are of version 2."""
    return (ROOT / "cgroup.controllers").exists()


def _home(controller: str) -> Path:
    """Return the group below which ours are made for a controller."""
    if _unified():
        return _home_of_version_2()
    return ROOT / controller / _our_group(controller)


def _home_of_version_2() -> Path:
    """Return the same for version 2, which a machine of version 1 may have without controllers."""
    if DELEGATED in os.environ:
        return Path(os.environ[DELEGATED])
    mount = ROOT if _unified() else ROOT / "unified"
    return mount / _our_group("")


def _our_group(controller: str) -> str:
    """Return the path of the group that we are in. Version 2 names no controller."""
    with suppress(FileNotFoundError):  # a kernel without groups
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                return path.lstrip("/")
    return "absent"


def _disk_of(folder: Path) -> str:
    """Return the major and minor number of the whole disk."""
    number = folder.stat().st_dev
    device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
    if not device.exists():
        raise RunFailed("the scratch folder is on no plain disk; point TMPDIR at one")
    whole = device.parent if (device / "partition").exists() else device
    return (whole / "dev").read_text().strip()


def _evict(files: Sequence[Path]) -> None:
    os.sync()
    for path in files:
        with path.open("rb") as stream:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
