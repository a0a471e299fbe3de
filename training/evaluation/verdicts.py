"""Puts the comparison into sentences, and only as far as the numbers allow."""

from typing import Any

from training.evaluation.protocols import FEWEST_USERS, OURS, WITHOUT_FRIENDS

_REFIT_NOISE = 0.02  # the share by which two fits of the same data can differ


def _direction(group: dict[str, Any], rival: str) -> int:
    """1 or -1 if our gain's interval excludes zero, and it is more than two fits differ by."""
    gain, base = group["gains"][rival], group["methods"][rival]["ndcg@20"]["mean"]
    is_clear = gain["low"] * gain["high"] > 0 and abs(gain["mean"]) > _REFIT_NOISE * base
    return 0 if not is_clear else 1 if gain["mean"] > 0 else -1


def whether_friends_help(groups: dict[str, Any]) -> str:
    findings, directions = [], []
    for who, group in (
        ("newcomers with no items", groups["new"]["0"]),
        ("known users", groups["known"]),
    ):
        if group["users"] < FEWEST_USERS:
            findings.append(f"There are too few {who} to tell for them.")
            continue
        directions.append(direction := _direction(group, WITHOUT_FRIENDS))
        gain, base = (
            group["gains"][WITHOUT_FRIENDS]["mean"],
            group["methods"][WITHOUT_FRIENDS]["ndcg@20"]["mean"],
        )
        size = f"{abs(gain) / base:.0%}" if base else f"{abs(gain):.4f}"
        change = f"{'raise' if direction > 0 else 'lower'} NDCG@20 by {size}"
        findings.append(
            f"For {who}, friends {change if direction else 'make no difference beyond noise'}."
        )
    answer = (
        "Yes." if 1 in directions else "Not measurably." if directions else "It cannot be told."
    )
    return " ".join([answer, *findings])


def against_baselines(setting: str, group: dict[str, Any]) -> str:
    """Such as: For known users, SocialJGCF beats ALS beyond noise, and is level with Popularity."""
    if group["users"] < FEWEST_USERS:
        return f"{setting}, {group['users']} users are too few for a verdict."
    rivals = [name for name in group["gains"] if name != WITHOUT_FRIENDS]
    parts = [
        form.format(" and ".join(filter(None, [", ".join(names[:-1]), names[-1]])))
        for direction, form in (
            (1, "beats {} beyond noise"),
            (0, "is within noise of {}"),
            (-1, "loses to {}"),
        )
        if (names := [name for name in rivals if _direction(group, name) == direction])
    ]
    return f"{setting}, {OURS} {'; and '.join(parts)}."
