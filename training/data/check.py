"""`socialjgcf check`: how the files were read, and whether the friend graph is of use."""

from typing import Any

from training.data.dataset import build_dataset
from training.data.friend_signal import friend_signal, is_weak, verdict
from training.data.inputs import read_inputs
from training.data.sources import Sources


def check(sources: Sources) -> dict[str, Any]:
    inputs = read_inputs(sources)
    dataset = build_dataset(inputs)
    signal, objection = friend_signal(dataset.likes, dataset.follows), inputs.mismatch
    if signal is None and _mostly_unmatched(inputs.accounts.get("friends", {})):
        objection = objection or "Too few ids match for the graph to be of use. Do they line up?"
    return {
        "files": inputs.accounts,
        **dataset.counts,
        "friend_signal": signal,
        "ok": not (is_weak(signal) or objection),
        "verdict": objection or (verdict(signal) if sources.friends else "No friends file."),
    }


def _mostly_unmatched(account: dict[str, Any]) -> bool:
    return bool(account.get("matched_ids", 0) * 2 < account.get("ids", 0))


def describe_sources(accounts: dict[str, dict[str, Any]]) -> str:
    lines = []
    for kind, account in accounts.items():
        form = f" ({account['format']})" if "format" in account else ""
        lines.append(f"{kind.capitalize()}: {account['path']}{form}")
        if columns := account.get("columns"):
            lines.append(
                "  columns: " + ", ".join(f"{r} = {name!r}" for r, name in columns.items())
            )
        if unused := account.get("unused_columns"):
            lines.append("  unused columns: " + ", ".join(map(repr, unused)))
        lines += [f"  {role}: {rule}" for role, rule in account.get("rules", {}).items()]
        lines.append("  " + ", ".join(f"{what}: {n:,}" for what, n in account["counts"].items()))
        if "ids" in account:
            matched, ids = account["matched_ids"], account["ids"]
            lines.append(f"  {matched:,} of its {ids:,} ids are in the interactions")
            if kind == "friends" and _mostly_unmatched(account):
                lines[-1] += ": most ids don't match"
    return "\n".join(lines)
