"""The memory limits that Linux's control groups, and so containers, put on a process."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def memory_limits(process: Path = Path("/proc/self")) -> Iterator[int]:
    """In bytes: the limit of the process's own group, and of each group around it that has one."""
    if not (process / "cgroup").exists():
        return
    # A line is `4:memory:/pod/trainer` in version 1, and `0::/pod/trainer` in version 2.
    groups = {
        controller: PurePosixPath(path)
        for _, controllers, path in (line.split(":", 2) for line in _lines(process / "cgroup"))
        for controller in controllers.split(",")
    }
    for line in _lines(process / "mountinfo"):
        _, _, _, top, mount_point, *_, kind, _, options = line.split(" ")
        if kind == "cgroup2":
            group, name = groups.get(""), "memory.max"
        elif kind == "cgroup" and "memory" in options.split(","):
            group, name = groups.get("memory"), "memory.limit_in_bytes"
        else:
            continue
        # A container has only its own part of the tree mounted, from `top` down.
        if group and group.is_relative_to(top):
            own = group.relative_to(top)
            files = (Path(mount_point, folder, name) for folder in (own, *own.parents))
            limits = (_lines(file)[0] for file in files if file.exists())
            yield from (int(limit) for limit in limits if limit != "max")


def _lines(file: Path) -> list[str]:
    return file.read_text(errors="surrogateescape").splitlines()
