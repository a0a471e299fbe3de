"""Random writes, dumps, retrainings and rollbacks, checked against a plain model of the app."""

import time
from collections import defaultdict
from random import Random

import polars as pl
import pytest

from model_store.versions import ModelFolder
from tests.helpers import (
    QUICK,
    active,
    held,
    ids,
    like,
    listed,
    ok,
    recommendations,
    train,
    wait_for_version,
)
from tests.live_state.test_store import everything, using
from tests.processes import Server, run
from training.data.sources import Sources

USERS = [f"u{n}" for n in range(12)]
ITEMS = [f"i{n}" for n in range(20)]
LONG_AGO = 1_700_000_000


class App:
    """An app with a database of its own, which tells the service of most of what happens."""

    def __init__(self, random, folder, state):
        self.random, self.models, self.state = random, folder / "models", state
        self.files = Sources(folder / "events.csv", folder / "follows.csv")
        self.users, self.erased_at = set(USERS[:8]), {}
        self.can_sign_up = set(USERS[8:])
        self.past = iter(random.sample(range(LONG_AGO, LONG_AGO + 10**6), 10**4))
        # (time, user, item, kind), and who follows whom since when.
        self.events = [
            (next(self.past), u, i, "like")
            for u in sorted(self.users)
            for i in random.sample(ITEMS[:12], 4)
        ]
        self.follows = {tuple(random.sample(USERS[:8], 2)): LONG_AGO for _ in range(14)}
        self.blocks, self.hidden, self.listed = set(), set(), set()
        self.rows_of_the_erased = []  # which its dumps go on holding
        self.dump()
        train(self.files, self.models, config=QUICK)
        self.catalogs = [self.items_met()]

    def now(self):
        time.sleep(0.002)  # so that the service's clock and this one agree on the order
        return round(time.time(), 3)

    def feedback(self, user):
        found = {}
        for _, who, item, kind in sorted(self.events):
            if who == user and (found.get(item) != "like" or kind in ("dislike", "undo")):
                found[item] = kind
        return {item: kind for item, kind in found.items() if kind != "undo"}

    def items_met(self):
        return self.listed.union(self.hidden, *map(self.feedback, self.users))

    def sign_up(self, http, user, item):
        friend, followed = self.random.sample(sorted(set(USERS) - {user}), 2)
        body = {"id": user, "friends": [friend], "follows": [followed], "items": [item]}
        created = http.post("/users", json=body).status_code == 201
        assert created == (user in self.can_sign_up)
        if created:
            self.users.add(user)
            self.can_sign_up.remove(user)
            self.events.append((self.now(), user, item, "like"))
            self.link((user, friend), (friend, user), (user, followed))

    def is_gone(self, user):
        return user in self.erased_at and user not in self.users

    def link(self, *pairs):
        self.follows |= {pair: self.now() for pair in pairs if not any(map(self.is_gone, pair))}

    def interact(self, http, user, item):
        kind = self.random.choice(["like", "like", "view", "seen", "dislike"])
        when = self.random.choice([self.now(), next(self.past)])
        ignored = like(http, user, item, kind=kind, time=when)["ignored_users"]
        assert bool(ignored) == (self.is_gone(user) or when < self.erased_at.get(user, 0))
        if not ignored:
            self.users.add(user)
            self.events.append((when, user, item, kind))

    def take_back(self, http, user, item):
        ok(http.delete(f"/users/{user}/interactions/{item}"), 204 if user in self.users else 404)
        if user in self.users:
            self.events.append((self.now(), user, item, "undo"))

    def edit_link(self, http, user, _):
        other = self.random.choice([other for other in USERS if other != user])
        method = self.random.choice(["PUT", "PUT", "DELETE"])
        kind = self.random.choice(["friends", "friends", "follows", "follows", "blocks"])
        ok(
            http.request(method, f"/users/{user}/{kind}/{other}"),
            204 if user in self.users else 404,
        )
        if user not in self.users or self.is_gone(other):
            return
        pairs = [(user, other), (other, user)][: 1 if kind == "follows" else 2]
        if kind == "blocks":
            (self.blocks.add if method == "PUT" else self.blocks.discard)((user, other))
        if (kind == "blocks") == (method == "PUT"):
            self.follows = {
                pair: since for pair, since in self.follows.items() if pair not in pairs
            }
        elif kind != "blocks":
            self.link(*pairs)

    def hide(self, http, _, item):
        hidden = self.random.random() < 0.4
        ok(http.put(f"/items/{item}", json={"hidden": hidden}))
        (self.hidden.add if hidden else self.hidden.discard)(item)
        self.listed.add(item)

    def erase(self, http, user, _):
        ok(http.delete(f"/users/{user}"), 204)
        self.erased_at[user] = self.now()
        self.users.discard(user)
        self.can_sign_up.add(user)
        self.rows_of_the_erased += [event for event in self.events if event[1] == user]
        self.events = [event for event in self.events if event[1] != user]
        self.follows = {pair: since for pair, since in self.follows.items() if user not in pair}
        self.blocks = {pair for pair in self.blocks if user not in pair}

    def change_unannounced(self):
        """What only the next complete dump can tell the service."""
        known = [event for event in self.events if event[3] == "like"]
        _, user, item, _ = self.random.choice(known)
        if not any(event[1:] == (user, item, "seen") for event in self.events):
            self.events = [event for event in self.events if event[1:3] != (user, item)]
        self.events.append((self.now(), user, self.random.choice(ITEMS), "like"))
        for pair in self.random.sample(sorted(self.follows), min(len(self.follows), 1)):
            del self.follows[pair]

    def dump(self):
        kinds = [(LONG_AGO - 1, "always there", kind, kind) for kind in ("view", "dislike")]
        rows = self.events + self.rows_of_the_erased + kinds
        pl.DataFrame(
            rows, {"time": float, "user": str, "item": str, "event": str}, orient="row"
        ).write_csv(self.files.interactions)
        links = [
            (*pair, since) for pair, since in self.follows.items() if self.users.issuperset(pair)
        ]
        pl.DataFrame(
            links, {"follower": str, "followee": str, "time": float}, orient="row"
        ).write_csv(self.files.friends)

    def retrain(self, http, *arguments):
        before = active(self.models)
        done = train(
            self.files, self.models, "--state", self.state, *arguments, config=QUICK, status=(0, 3)
        )
        if active(self.models) == before:  # random erasures can look like a broken dump
            run("models", "activate", ModelFolder(self.models).held_back(), "--models", self.models)
        self.catalogs.append(self.items_met())
        wait_for_version(http, active(self.models))
        return done

    def retrain_after_unannounced_changes(self, http):
        self.change_unannounced()
        self.retrain_on_a_complete_dump(http)

    def retrain_on_a_complete_dump(self, http):
        self.follows = {p: since for p, since in self.follows.items() if self.users.issuperset(p)}
        self.dump()
        self.retrain(http, "--complete-until", self.now(), "--keep", 2)

    def roll_back(self, http):
        self.catalogs.pop()
        wait_for_version(http, ModelFolder(self.models).rollback())

    def write(self, http):
        writes = [
            self.sign_up,
            self.take_back,
            self.edit_link,
            self.edit_link,
            self.interact,
            self.interact,
        ] * 3
        write = self.random.choice([*writes, self.hide, self.erase])
        write(http, self.random.choice(USERS), self.random.choice(ITEMS))

    def expected(self, user):
        apart = self.blocks | {pair[::-1] for pair in self.blocks}
        follows = self.follows.keys() - apart
        lists = defaultdict(list, blocks=[other for who, other in self.blocks if who == user])
        for other in (other for who, other in follows if who == user):
            lists["friends" if (other, user) in follows else "follows"].append(other)
        for item, kind in self.feedback(user).items():
            lists[
                {"like": "items", "view": "views", "seen": "seen", "dislike": "dislikes"}[kind]
            ].append(item)
        return held(user, **lists)

    def check(self, http, users=USERS):
        for user in users:
            found = ok(http.get(f"/users/{user}"), 200 if user in self.users else 404)
            if user in self.users:
                assert found == self.expected(user)
                self.check_lists(http, user)

    def check_lists(self, http, user):
        whole = listed(http, user, k=100)
        assert len(set(whole)) == len(whole)
        # Liked or listed now, or known to the model. A view may have a like's place, or none.
        met = [(item, kind) for other in self.users for item, kind in self.feedback(other).items()]
        surely = self.catalogs[-1] | self.listed | {item for item, kind in met if kind == "like"}
        maybe = {item for _, _, item, kind in self.events if kind == "view"}
        left_out = self.feedback(user).keys() | self.hidden
        assert surely - left_out <= set(whole) & set(ITEMS) <= (surely | maybe) - left_out
        first = recommendations(http, user, k=3)
        assert ids(first) == whole[:3]
        if cursor := first["next_cursor"]:
            assert sorted(listed(http, user, k=100, cursor=cursor)) == sorted(whole[3:])


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 5))]
)
def test_the_service_agrees_with_the_app(state, tmp_path, seed):
    random = Random(seed)
    app = App(random, tmp_path, state)
    steps = [app.retrain, app.roll_back, app.retrain, app.retrain_after_unannounced_changes]
    steps += [app.retrain_on_a_complete_dump, app.roll_back]  # after events have been deleted
    with Server(app.models, "--state", state) as server:
        for step in steps:
            for _ in range(random.randrange(15, 40)):
                app.write(server.http)
                app.check(server.http, random.sample(USERS, 4))
            app.check(server.http)
            step(server.http)
            app.check(server.http)


@pytest.mark.slow
def test_a_month_of_complete_dumps_keeps_the_state_small_and_true(state, tmp_path):
    app, sizes = App(Random(0), tmp_path, state), []
    with Server(app.models, "--state", state) as server:
        for _ in range(30):
            for _ in range(60):
                app.write(server.http)
            app.retrain_after_unannounced_changes(server.http)
            app.check(server.http)
            sizes.append(len(using(state, everything)))
    print(sizes)
    assert max(sizes[20:]) < 1.3 * max(sizes[5:15])
