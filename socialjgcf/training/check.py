"""`socialjgcf check`: how the files were read, and whether the friend graph is of use."""

from typing import Any

from socialjgcf.training.dataset import build_dataset
from socialjgcf.training.files.inputs import Sources, read_inputs
from socialjgcf.training.signal import friend_signal, is_weak, verdict


def check(sources: Sources) -> dict[str, Any]:
    inputs = read_inputs(sources)
    dataset = build_dataset(inputs)
    signal = friend_signal(dataset.likes, dataset.friends)
    return {
        "files": inputs.files,
        **dataset.counts,
        "friend_signal": signal,
        "ok": not (is_weak(signal) or inputs.mismatch),
        "verdict": inputs.mismatch or (verdict(signal) if sources.friends else "No friends file."),
    }


def describe_files(files: dict[str, dict[str, Any]]) -> str:
    lines = []
    for kind, account in files.items():
        form = f" ({account['format']})" if "format" in account else ""
        lines.append(f"{kind.capitalize()}: {account['path']}{form}")
        if columns := account.get("columns"):
            lines.append(
                "  columns: " + ", ".join(f"{r} = {name!r}" for r, name in columns.items())
            )
        if rule := account.get("weight_rule"):
            lines.append(f"  weight: {rule}")
        lines.append("  " + ", ".join(f"{what}: {n:,}" for what, n in account["counts"].items()))
        if "ids" in account:
            matched, ids = account["matched_ids"], account["ids"]
            doubt = ": most ids don't match" if matched * 2 < ids and kind == "friends" else ""
            lines.append(f"  {matched:,} of its {ids:,} ids are in the interactions{doubt}")
    return "\n".join(lines)
