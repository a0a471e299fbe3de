"""Whether a new version may replace the active one without anyone looking at it first."""

from model_store.manifest import Manifest, Validation

_SHARP_FALL = 0.7  # of the active version's count
_SMALLEST_FALL, _SMALLEST_LOSS = 50, 10  # fewer than these come and go in any small app
_FEWEST_USERS_TO_JUDGE = 50
_CLEARLY_BETTER, _NO_BETTER = 1.3, 1.05  # a score over popularity's, on the same data


def objection_to(candidate: Manifest, active: Manifest) -> str | None:
    """Scores from different data are never compared: part of the data often scores higher."""
    before, after = _sizes(active), _sizes(candidate)
    falls = [
        f"{what} fell from {old:,} to {new:,}"
        for what, old, new in zip(before, before.values(), after.values(), strict=True)
        if new < _SHARP_FALL * old and old - new >= (_SMALLEST_FALL if new else _SMALLEST_LOSS)
    ]
    if falls:
        return f"against the active version, {active.version}, its {', and its '.join(falls)}"
    was, now = _over_popularity(active.validation), _over_popularity(candidate.validation)
    if was is not None and now is not None and was >= _CLEARLY_BETTER and now <= _NO_BETTER:
        return (
            f"it scores {now:.2f} times what popularity does, where the active version, "
            f"{active.version}, scored {was:.2f} times"
        )
    return None


def _sizes(manifest: Manifest) -> dict[str, int]:
    counts = manifest.counts
    return {
        "users": counts["users"],
        "items": counts["items"],
        "likes": counts["likes"],
        "views": counts.get("views", 0),
        "links": counts["friendships"] + counts.get("follows", 0),
    }


def _over_popularity(validation: Validation) -> float | None:
    if validation.ndcg is None or validation.users < _FEWEST_USERS_TO_JUDGE:
        return None
    return validation.ndcg / max(validation.popularity_ndcg or 0, 1e-9)
