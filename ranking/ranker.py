"""One score from all the signals: candidates, their values, the weights, and the list."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from common.arrays import NO_ROWS, Floats, Rows
from model_store.model import LONG_AGO, Model, Ranking, Shortcuts
from ranking.catalog import Catalog
from ranking.compiled import kernel
from ranking.filters import Filters, first
from ranking.primitives import add_row, insert, mark
from ranking.profile import Profile
from ranking.scorer import Scorer
from ranking.search import Query, Ranked, Scratch
from ranking.signals import SIGNALS, VALUES, fresh, next
from ranking.signals.signal import Finding, Moment, distinct
from ranking.signals.trending import Trending
from ranking.timeline import Timeline
from ranking.weights import weighted_sum

BY_TASTE = 64  # candidates
CAUTIOUS = np.array([weight for signal in SIGNALS for weight in signal.values.values()], np.float32)

_ALL_ARE_CANDIDATES = 1_000  # where no more items than this are allowed
_INTRODUCED_AT = 7, 14, 19, 26, 33, 40  # places in a list, from 0
_LAST_ITEMS = max(next.LAST_ITEMS, fresh.LAST_ITEMS)
_ENDS = np.cumsum([len(signal.values) for signal in SIGNALS]).tolist()
_SPANS = [slice(end - len(signal.values), end) for signal, end in zip(SIGNALS, _ENDS, strict=True)]
_FAINTEST_TASTE = 1e-3  # to divide by


class Candidates(NamedTuple):
    moment: Moment
    rows: Rows
    values: Floats  # (values, rows)
    findings: list[Finding]  # by signal

    @property
    def all_introductions(self) -> Rows:
        some = [one.introductions for one in self.findings if len(one.introductions)]
        return np.concatenate(some) if some else NO_ROWS


class Ranker:
    """Its private methods take filters that already exclude the user's own items."""

    def __init__(
        self,
        model: Model,
        shortcuts: Shortcuts,
        scorer: Scorer,
        catalog: Catalog,
        timeline: Timeline,
    ) -> None:
        self._model, self._stored, self._scorer = model, shortcuts, scorer
        self._catalog, self._timeline = catalog, timeline
        self._scratch = Scratch(len(catalog.unserved))
        self.signals = [signal(model, catalog, timeline, self._scratch) for signal in SIGNALS]
        (self._trending,) = (signal for signal in self.signals if isinstance(signal, Trending))
        self.is_fitted = len(model.ranking.linear) > 0

    def rank(self, profile: Profile, k: int, filters: Filters) -> Ranked:
        """The user's best k items that pass the filters.

        The candidates do not depend on k, so a shorter list is a prefix of a longer one.
        """
        filters = profile.without_own(filters)
        if self._has_only_taste():
            return self._with_new_items(self._by_taste(profile, k, filters), k, filters)
        if self._gets_trends(profile):
            return self.trending(k, filters)
        if not self.is_fitted:
            return self._with_new_items(self._cautiously(profile, k, filters), k, filters)
        found = self._candidates(profile, filters, is_cautious=False)
        head = self._listed(found, Ranked(found.rows, self.scores(found)), k)
        query = found.moment.query
        return self.continued(
            head, k, filters, lambda count, rest: self._by_taste(profile, count, rest, query)
        )

    def _cautiously(self, profile: Profile, k: int, filters: Filters) -> Ranked:
        """The list by taste, with the few items that other signals lift merged into it."""
        moment = self._moment(profile, filters, is_cautious=True)
        findings = [signal.find(moment) for signal in self.signals]
        offers = [finding.candidates for finding in findings if len(finding.candidates)]
        if not offers:
            return self._by_taste(profile, k, filters)
        rows, scores = self._find_taste(moment, k)
        found = self._valued(moment, findings, offers)
        both = np.concatenate((found.rows, rows)), np.concatenate((self.scores(found), scores))
        return self._listed(found, Ranked(*both), k)

    def _listed(self, found: Candidates, scored: Ranked, k: int) -> Ranked:
        rows, scores = _best_first(*scored, k, self._scratch.marks)
        return Ranked(introduced(rows, found.all_introductions), scores)

    def _gets_trends(self, profile: Profile) -> bool:
        return profile.is_blank and not self._model.ranking.suits_blanks[0]

    def _has_only_taste(self) -> bool:
        return self._timeline.is_empty and not (self.is_fitted or self._catalog.dates)

    def trending(self, k: int, filters: Filters) -> Ranked:
        """What is being liked now, and then what has been liked most."""
        rows, scores = self._trending.trends(filters, k)
        head = Ranked(rows, scores + self._scorer.most_likes)
        return self.continued(head, k, filters, self._scorer.popular)

    def _by_taste(
        self, profile: Profile, k: int, filters: Filters, query: Query | None = None
    ) -> Ranked:
        """The start of each trained user's list is stored with the model, until they change."""
        if not (profile.as_trained and len(self._stored.top_rows)):
            return self._scorer.search(profile, k, filters, query)
        rows, scores = self._stored.top_rows[profile.row], self._stored.top_scores[profile.row]
        is_filtered = _is_filtered(profile, filters)
        if k <= len(rows) and rows[k - 1] >= 0 and not (is_filtered or self._catalog.any_unserved):
            return Ranked(rows[:k], scores[:k])
        rows, scores = first(rows, scores, k, filters.rules, self._scratch.marks)
        if len(rows) == k:
            return Ranked(rows, scores)
        rest = self._scorer.search(profile, k - len(rows), filters.without(rows), query)
        if not len(rows):
            return rest
        # The rest may hold an item that the index missed, and a list's scores never rise.
        lowered = np.minimum(rest.scores, scores[-1])
        return Ranked(np.concatenate((rows, rest.rows)), np.concatenate((scores, lowered)))

    def candidates(self, profile: Profile, filters: Filters) -> Candidates:
        return self._candidates(profile, profile.without_own(filters), is_cautious=False)

    def _candidates(self, profile: Profile, filters: Filters, is_cautious: bool) -> Candidates:
        moment = self._moment(profile, filters, is_cautious)
        offers = [self._find_taste(moment, BY_TASTE).rows]
        findings = [signal.find(moment) for signal in self.signals]
        offers += [finding.candidates for finding in findings]
        allowed = None if filters.allowed is None else filters.allowed.rows
        if (self._catalog.size if allowed is None else len(allowed)) <= _ALL_ARE_CANDIDATES:
            every = self._catalog.ids.in_fixed_order(allowed)
            offers.append(every[filters.admit(every)])
        return self._valued(moment, findings, offers)

    def _valued(self, moment: Moment, findings: list[Finding], offers: list[Rows]) -> Candidates:
        rows = distinct(np.concatenate(offers), self._scratch.marks)
        values = np.zeros((len(VALUES), len(rows)), np.float32)
        for finding, span in zip(findings, _SPANS, strict=True):
            if finding.fill:
                finding.fill(rows, values[span])
        return Candidates(moment, rows, values, findings)

    def _moment(self, profile: Profile, filters: Filters, is_cautious: bool) -> Moment:
        slot = profile.row if profile.row >= 0 else self._timeline.slot(profile.id)
        latest, idle = NO_ROWS, -LONG_AGO
        if slot is not None:
            latest, ages = self._timeline.latest_of(slot, _LAST_ITEMS)
            idle = int(ages[0]) if len(ages) else idle
        if len(profile.just_liked):
            latest, idle = np.concatenate([profile.just_liked, latest])[:_LAST_ITEMS], 0
        return Moment(
            profile=profile,
            filters=filters,
            slot=slot,
            latest=latest,
            idle=idle,
            is_cautious=is_cautious,
        )

    def _find_taste(self, moment: Moment, k: int) -> Ranked:
        """The user's best k by taste. Also gives the moment its query and its best score."""
        scorer, profile, filters = self._scorer, moment.profile, moment.filters
        if scorer.source(profile) != "popular":
            moment.query = scorer.query(profile)
        by_taste = best = self._by_taste(profile, k, filters, moment.query)
        if _is_filtered(profile, filters):
            best = self._by_taste(profile, 1, Filters(filters.hidden, profile.likes), moment.query)
        moment.best_taste = max(best.scores.item(0), _FAINTEST_TASTE) if len(best.scores) else 1.0
        return by_taste

    def scores(self, found: Candidates) -> Floats:
        if self.is_fitted:
            return fitted_scores(self._model.ranking, found.values)
        return weighted_sum(CAUTIOUS, found.values) * np.float32(found.moment.best_taste)

    def continued(
        self, head: Ranked, k: int, filters: Filters, rest: Callable[[int, Filters], Ranked]
    ) -> Ranked:
        """The first k of `head` and then of `rest`, whose scores are lowered to follow on."""
        if len(head.rows) >= k:
            return Ranked(head.rows[:k], head.scores[:k])
        filters = filters.without(head.rows)
        rows, scores = self._with_new_items(
            rest(k - len(head.rows), filters), k - len(head.rows), filters
        )
        if len(rows) and len(head.rows):
            scores = np.minimum(scores - max(scores[0] - head.scores[-1], 0), head.scores[-1])
        return Ranked(np.concatenate([head.rows, rows]), np.concatenate([head.scores, scores]))

    def _with_new_items(self, trained: Ranked, k: int, filters: Filters) -> Ranked:
        """A list that has run out of trained items goes on with the new ones."""
        catalog = self._catalog
        if len(trained.rows) >= k or catalog.size == catalog.trained:
            return trained
        rows = np.arange(catalog.trained, catalog.size, dtype=np.int32)
        rows = rows[filters.without(trained.rows).admit(rows)]
        rows = catalog.dates.newest_first(rows)[: k - len(trained.rows)]
        scores = np.full(len(rows), trained.scores.min(initial=0), np.float32)
        return Ranked(
            np.concatenate([trained.rows, rows]), np.concatenate([trained.scores, scores])
        )

    def signal_names(self, profile: Profile, filters: Filters, rows: Rows) -> list[str]:
        """For each row of a list, the signal that did most to put it there."""
        has_taste = self._scorer.source(profile) != "popular"
        names = dict.fromkeys(rows.tolist(), "taste" if has_taste else "popular")
        names |= {row: "new" for row in names if row >= self._catalog.trained}
        if self._has_only_taste() or not names:
            return list(names.values())
        if self._gets_trends(profile):
            trends = self._trending.trends(profile.without_own(filters), len(rows)).rows.tolist()
            return ["trending" if row in trends else name for row, name in names.items()]
        found = self._candidates(profile, profile.without_own(filters), not self.is_fitted)
        places = [n for n, row in enumerate(found.rows.tolist()) if row in names]
        for row, number in self._strongest_signals(found, places).items():
            if number or (has_taste and row < self._catalog.trained):
                names[row] = SIGNALS[number].name
        for signal, finding in zip(SIGNALS, found.findings, strict=True):
            names |= dict.fromkeys(finding.introductions.tolist(), signal.name)
        return [names[row] for row in rows.tolist()]

    def _strongest_signals(self, found: Candidates, places: list[int]) -> dict[int, int]:
        """By row, the signal whose usual values in place of its own would cost the item most."""
        if not places:
            return {}
        rows, ordered = found.rows[places].tolist(), np.sort(found.values)
        last = len(found.rows) - 1
        medians = (ordered[:, last // 2] + ordered[:, (last + 1) // 2]) / 2
        values = np.repeat(found.values[:, None, places], len(SIGNALS), axis=1)
        for number, (signal, span) in enumerate(zip(SIGNALS, _SPANS, strict=True)):
            values[span][: signal.reasons, number] = medians[span][: signal.reasons, None]
        side_by_side = found._replace(values=values.reshape(len(VALUES), -1))
        scores = self.scores(side_by_side).reshape(len(SIGNALS), -1)
        # Only taste, the first, speaks for an item that it did not offer.
        for own_scores, finding in zip(scores[1:], found.findings[1:], strict=True):
            offered = set(finding.candidates.tolist())
            own_scores[[row not in offered for row in rows]] = np.inf
        return dict(zip(rows, scores.argmin(0).tolist(), strict=True))


def _is_filtered(profile: Profile, filters: Filters) -> bool:
    """Whether the filters leave out more than the user's likes and the hidden items."""
    return len(filters.excluded) > len(profile.likes) or filters.allowed is not None


def introduced(rows: Rows, introductions: Rows) -> Rows:
    """Moves new items up to fixed places. With no likes to show, they would never earn one."""
    if not len(introductions):
        return rows
    order = rows.tolist()
    waiting = list(dict.fromkeys(introductions.tolist()))
    for place in _INTRODUCED_AT:
        waiting = [row for row in waiting if row not in order[:place]]
        if waiting and place < len(order):
            order.remove(waiting[0] if waiting[0] in order else order[-1])
            order.insert(place, waiting.pop(0))
    return np.array(order, np.int32)


@kernel
def _best_first(rows: Rows, scores: Floats, k: int, marks: Rows) -> tuple[Rows, Floats]:
    """The best k. A row that comes twice has its first score, and ties go to the earlier row."""
    top_rows, top_scores, found = np.empty(k, np.int32), np.empty(k, np.float32), 0
    for n, row in enumerate(rows):
        if not marks[row] and (found < k or scores[n] > top_scores[-1]):
            found = insert(top_rows, top_scores, found, row, scores[n])
        marks[row] = 1
    mark(marks, rows, 0)
    return top_rows[:found], top_scores[:found]


def fitted_scores(ranking: Ranking, values: Floats) -> Floats:
    return _network(ranking.linear, ranking.hidden, ranking.biases, ranking.outputs, values)


@kernel
def _network(
    linear: Floats, hidden: Floats, biases: Floats, outputs: Floats, values: Floats
) -> Floats:
    """`linear @ values + outputs @ relu(hidden @ values + biases)`, for the values it knows."""
    count = values.shape[1]
    scores, unit = weighted_sum(linear, values), np.empty(count, np.float32)
    for number in range(len(hidden)):
        weights, value = hidden[number], 0
        for n in range(count):
            unit[n] = biases[number]
        while value + 5 <= len(linear):  # several at once, to store each sum less often
            a, b, c = weights[value], weights[value + 1], weights[value + 2]
            d, e = weights[value + 3], weights[value + 4]
            for n in range(count):
                unit[n] += (
                    a * values[value, n]
                    + b * values[value + 1, n]
                    + c * values[value + 2, n]
                    + d * values[value + 3, n]
                    + e * values[value + 4, n]
                )
            value += 5
        for rest in range(value, len(linear)):
            add_row(unit, weights[rest], values, rest)
        for n in range(count):
            scores[n] += outputs[number] * max(unit[n], np.float32(0))
    return scores
