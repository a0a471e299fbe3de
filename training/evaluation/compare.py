"""`socialjgcf compare`: ours beside the baselines, on the user's own files."""

import json
from dataclasses import replace
from pathlib import Path

from common.errors import InputError
from training.data.check import describe_sources
from training.data.dataset import Matrix, build_dataset, emptied
from training.data.friend_signal import friend_signal, verdict
from training.data.inputs import read_inputs, read_test
from training.data.sources import Sources
from training.embeddings.memory import with_room_for
from training.embeddings.shard import Shard, join
from training.evaluation import methods, protocols
from training.evaluation.page import render
from training.evaluation.verdicts import against_baselines, whether_friends_help
from training.pipeline import Choice, replay, rewind
from training.progress import Stopwatch, say
from training.settings import Settings


def compare(
    sources: Sources, test: Path | None, out: Path, settings: Settings, seed: int, device: str
) -> str:
    inputs = read_inputs(sources)
    if inputs.mismatch:
        raise InputError(inputs.mismatch)
    if test:
        test_likes = read_test(test, sources.options).wanted
        dataset = build_dataset(replace(inputs, others=test_likes["user"]))
        holdout = protocols.hold_out_given(dataset, test_likes)
    else:
        dataset = build_dataset(inputs)
        holdout = protocols.hold_out_fifth(dataset, seed)
    likes, follows, removed = protocols.remove_fifth(dataset, seed)
    if not (holdout.train.nnz and holdout.test.nnz and likes.nnz):
        raise InputError("there are too few likes to hold some out and compare on")
    out.mkdir(parents=True, exist_ok=True)
    with join(device) as shard:
        if shard.size > 1:
            raise InputError("`compare` runs in one process: start it without torchrun")
        shard = with_room_for(dataset, settings, shard)
        say("Known users:")
        fitted, choice = _fit_methods(holdout.train, dataset.follows, settings, seed, shard)
        groups = protocols.known_users(fitted, holdout, dataset.follows)
        rewound = rewind(dataset, choice, seed, shard, Stopwatch())
        replayed = replay(rewound, seed, Stopwatch()) if rewound else None
        say("Newcomers:")
        fitted, _ = _fit_methods(likes, follows, settings, seed, shard)
        groups["new"] = protocols.new_users(fitted, removed, len(dataset.items))
    signal = friend_signal(dataset.likes, dataset.follows)
    in_order = protocols.replay_group(replayed) if replayed else None
    verdicts = [
        *([against_baselines("Replaying the latest likes in order", in_order)] if in_order else []),
        against_baselines("For known users", groups["known"]),
        against_baselines("For newcomers with no items", groups["new"]["0"]),
    ]
    report = {
        "answer": whether_friends_help(groups),
        "verdicts": verdicts,
        "replay": in_order,
        "friend_signal": signal,
        "counts": dataset.counts,
        "split": holdout.description,
        **groups,
        "settings": choice.settings.model_dump() | {"seed": seed},
        "training_curve": choice.curve,
    }
    (out / "report.json").write_text(json.dumps(report, indent=1), encoding="utf-8")
    page = render(report, choice.settings, describe_sources(inputs.accounts), verdict(signal))
    (out / "report.html").write_text(page, encoding="utf-8")
    lines = [f"Do friends help here? {report['answer']}", *verdicts]
    return "\n".join([*lines, f"The report is {out / 'report.html'}."])


def _fit_methods(
    likes: Matrix, follows: Matrix, settings: Settings, seed: int, shard: Shard
) -> tuple[dict[str, methods.Method], Choice]:
    with_friends, choice = methods.ours(likes, follows, settings, seed, shard)
    say("The same, without friends:")
    without_friends, _ = methods.ours(likes, emptied(follows), settings, seed, shard)
    say("Fitting ALS")
    return {
        protocols.OURS: with_friends,
        protocols.WITHOUT_FRIENDS: without_friends,
        "ALS": methods.als(likes, follows, seed),
        "Friend count": methods.friend_count(likes),
        "Popularity": methods.popularity(likes),
    }, choice
