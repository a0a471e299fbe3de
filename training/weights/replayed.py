"""Fits the ranker by replaying the latest part of the log, and scores it beside the baselines."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from common.arrays import NO_ROWS, Floats, Rows
from model_store.manifest import Replay
from model_store.model import UNFITTED, Ranking
from ranking.profile import Profile
from ranking.ranker import CAUTIOUS, fitted_scores, introduced
from ranking.recommender import Recommender
from ranking.signals import VALUES
from ranking.timeline import HALF_LIVES
from training.data.dataset import Dataset, ones
from training.evaluation.metrics import DEPTH, DISCOUNTS, PerUser
from training.evaluation.replay import gain, turns
from training.weights.network import FOLDS, Weights, averaged, fit_networks

_MOST_REPLAYED, _MOST_SCORED = 100_000, 12_000  # events
_FEWEST_REPLAYED, _FEWEST_HITS = 200, 40
# A replay may hold nobody who has only just signed up, so one event in this many stands in.
_NEWCOMER_EVERY = 16


class Case(NamedTuple):
    """An event whose item was among its candidates."""

    number: int  # among the scored events
    rows: Rows
    values: Floats
    introductions: Rows
    place: int
    is_blank: bool
    is_simulated: bool  # its user is taken to be a newcomer. It is fitted on, but never scored

    def gain(self, scores: Floats, with_introductions: bool = False) -> float:
        if with_introductions and len(self.introductions):
            listed = self.rows[np.argsort(-scores, kind="stable")[: 2 * DEPTH]]
            return gain(introduced(listed, self.introductions), self.rows[self.place])
        own = scores[self.place]
        ahead = np.count_nonzero(scores > own)
        if ahead < DEPTH:
            ahead += np.count_nonzero(scores[: self.place] == own)
        return float(DISCOUNTS[ahead]) if ahead < DEPTH else 0.0


@dataclass(frozen=True)
class Replayed:
    ranking: Ranking
    users: list[str]  # of each scored event
    gains: dict[str, PerUser]  # each event's NDCG@20: "ours", and each baseline's

    @property
    def scores(self) -> Replay:
        means = {name: float(gains.mean()) for name, gains in self.gains.items()}
        ours, others = means.pop("ours"), {f"{name}_ndcg": mean for name, mean in means.items()}
        return Replay(events=len(self.users), ndcg=ours, **others)


def replayed_count(dataset: Dataset) -> int:
    """How many of the latest likes are replayed: a tenth, or none if too few have times."""
    count = min(dataset.likes.nnz // 10, len(dataset.timeline) // 2, _MOST_REPLAYED)
    return count if count >= _FEWEST_REPLAYED else 0


def split_by_time(dataset: Dataset) -> tuple[Dataset, pl.DataFrame] | None:
    """The data before its latest tenth, and the rows of that. None if it has too few times."""
    timeline, count = dataset.timeline, replayed_count(dataset)
    if not count:
        return None
    late, early = timeline.tail(count), timeline.head(-count)
    is_late = ones(late["user"].to_numpy(), late["item"].to_numpy(), dataset.likes.shape)
    likes = dataset.likes - dataset.likes.multiply(is_late)
    # An item that neither a like nor the catalog has named yet is one that the model lacks.
    known = np.flatnonzero((likes.sum(0) > 0) | dataset.catalog["listed"].is_not_null().to_numpy())
    rows = late.select(
        user=pl.Series(dataset.users).gather(late["user"]),
        item=pl.Series(dataset.items).gather(late["item"]),
        meaning=pl.when(pl.col("strength") == 1).then(pl.lit("like")).otherwise(pl.lit("view")),
        time="time",
        is_scored=pl.int_range(count) * _MOST_SCORED % count < _MOST_SCORED,  # evenly spread
    )
    before = replace(
        dataset,
        items=[dataset.items[n] for n in known],
        likes=likes[:, known],
        seen=dataset.seen[:, known],
        dislikes=dataset.dislikes[:, known],
        timeline=early.with_columns(
            item=pl.Series(known.searchsorted(early["item"].to_numpy()), dtype=pl.Int32)
        ),
        timed=dataset.timed.clear(),
        # What is hidden now was not when it was liked.
        catalog=dataset.catalog[known].with_columns(hidden=False, retired=False),
        item_categories=dataset.item_categories[known],
    )
    return before, rows


def replay_cases(recommender: Recommender, rows: pl.DataFrame) -> list[Case]:
    recommender.catalog.dates.now = lambda: recommender.overlay.timeline.latest_time
    filters, cases = recommender.catalog_filters(), []
    for number, (profile, row) in enumerate(turns(recommender, rows)):
        if row is None:
            continue
        profiles = [profile]
        if number % _NEWCOMER_EVERY == 0 and len(profile.likes) and len(profile.follows):
            profiles.append(
                Profile(NO_ROWS, profile.follows, np.union1d(profile.likes, profile.seen))
            )
        for who in profiles:
            found = recommender.ranker.candidates(who, filters)
            for place in np.flatnonzero(found.rows == row).tolist():
                case = Case(
                    number=number,
                    rows=found.rows,
                    values=found.values,
                    introductions=found.all_introductions,
                    place=place,
                    is_blank=who.is_blank,
                    is_simulated=who is not profile,
                )
                cases.append(case)
    return cases


def fit_ranking(all_cases: list[Case], rows: pl.DataFrame, seed: int) -> Replayed:
    """Each event is scored by a network that was fitted without its quarter of the replay."""
    users = rows.filter("is_scored")["user"].to_list()
    cases = [case for case in all_cases if not case.is_simulated]

    def each_event(gains: list[float]) -> PerUser:
        every = np.zeros(len(users))
        every[[case.number for case in cases]] = gains
        return every

    def baseline(name: str) -> PerUser:
        value, ties = VALUES.index(name), VALUES.index("trending.medium")
        return each_event([c.gain(c.values[value] + 1e-4 * c.values[ties]) for c in cases])

    speeds = ("fast", "medium", "slow")[:HALF_LIVES]
    trending = [baseline(f"trending.{speed}") for speed in speeds]
    best = int(np.argmax(np.mean(trending, 1)))
    ranking = replace(UNFITTED, best_half_life=np.array([best]))
    ours = each_event(
        [case.gain(CAUTIOUS @ case.values, with_introductions=True) for case in cases]
    )
    if len(cases) >= _FEWEST_HITS:
        folds = [n * FOLDS // len(all_cases) for n in range(len(all_cases))]
        values, places = [c.values for c in all_cases], [c.place for c in all_cases]
        networks = fit_networks(values, places, folds, seed)

        suits_blanks = np.array([sum(case.is_blank for case in cases) >= _FEWEST_HITS])

        def with_weights(weights: Weights) -> Ranking:
            return replace(ranking, suits_blanks=suits_blanks, **weights._asdict())

        rankings = [*map(with_weights, networks)]
        scored = (
            fitted_scores(rankings[fold], c.values)
            for c, fold in zip(all_cases, folds, strict=True)
            if not c.is_simulated
        )
        fitted = each_event(
            [c.gain(s, with_introductions=True) for c, s in zip(cases, scored, strict=True)]
        )
        if fitted.mean() > ours.mean():
            ranking, ours = with_weights(averaged(networks)), fitted
    gains = {
        "ours": ours,
        "trending": trending[best],
        "friends": max((baseline(f"friends.{speed}") for speed in (*speeds, "count")), key=np.mean),
        "next": baseline("next.sum"),
    }
    return Replayed(ranking, users, gains)
