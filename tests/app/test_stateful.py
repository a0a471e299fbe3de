"""Random writes, retrains and rollbacks, checked against plain sets."""

from collections import defaultdict
from random import Random

import polars as pl
import pytest

from model_store.versions import ModelFolder
from tests.helpers import QUICK, active, like, listed, ok, train, wait_for_version
from tests.processes import Server
from training.data.sources import Sources

USERS = [f"u{n}" for n in range(12)]
ITEMS = [f"i{n}" for n in range(20)]


class Reference:
    """What the service should hold, and the calls that change both alike."""

    def __init__(self, random, folder, state):
        self.random, self.models, self.state = random, folder / "models", state
        self.likes = {user: set(random.sample(ITEMS[:12], 4)) for user in USERS[:8]}
        self.links = {frozenset(random.sample(USERS[:8], 2)) for _ in range(8)}
        self.seen, self.hidden = defaultdict(set), set()
        self.files = Sources(folder / "likes.csv", folder / "links.csv")
        rows = [(user, item) for user, items in self.likes.items() for item in items]
        pl.DataFrame(rows, ["user", "item"], orient="row").write_csv(self.files.interactions)
        links = [sorted(link) for link in self.links]
        pl.DataFrame(links, ["user", "friend"], orient="row").write_csv(self.files.friends)
        train(self.files, self.models, config=QUICK)
        self.edited, self.erased = set(), set()
        self.catalogs = [self.all_items()]

    def all_items(self):
        return self.edited.union(*self.likes.values(), *self.seen.values())

    def sign_up(self, http, user, item):
        friends = set(self.random.sample(USERS, 2)) - {user}
        reply = http.post("/users", json={"id": user, "friends": sorted(friends), "items": [item]})
        assert (reply.status_code == 201) == (user not in self.likes)
        if reply.status_code == 201:
            self.likes[user] = {item}
            self.links |= {frozenset((user, friend)) for friend in friends}

    def interact(self, http, user, item):
        kind = self.random.choice(["like", "like", "seen"])
        like(http, user, item, kind=kind)
        self.likes.setdefault(user, set())
        (self.likes if kind == "like" else self.seen)[user].add(item)

    def take_back(self, http, user, item):
        ok(http.delete(f"/users/{user}/interactions/{item}"), 204 if user in self.likes else 404)
        self.likes.get(user, set()).discard(item)
        self.seen[user].discard(item)

    def edit_friendship(self, http, user, _):
        friend = self.random.choice([other for other in USERS if other != user])
        method = self.random.choice(["PUT", "DELETE"])
        ok(
            http.request(method, f"/users/{user}/friends/{friend}"),
            204 if user in self.likes else 404,
        )
        if user in self.likes:
            (self.links.add if method == "PUT" else self.links.discard)(frozenset((user, friend)))

    def hide(self, http, _, item):
        hidden = self.random.random() < 0.4
        ok(http.put(f"/items/{item}", json={"hidden": hidden}))
        (self.hidden.add if hidden else self.hidden.discard)(item)
        self.edited.add(item)

    def erase(self, http, user, _):
        ok(http.delete(f"/users/{user}"), 204)
        self.erased.add(user)
        self.likes.pop(user, None)
        self.seen.pop(user, None)
        self.links = {link for link in self.links if user not in link}

    def retrain(self, http):
        train(self.files, self.models, "--state", self.state, config=QUICK)
        self.catalogs.append(self.all_items())
        wait_for_version(http, active(self.models))

    def roll_back(self, http):
        self.catalogs.pop()
        wait_for_version(http, ModelFolder(self.models).rollback())

    def check(self, http):
        for user in USERS:
            found = ok(http.get(f"/users/{user}"), 200 if user in self.likes else 404)
            if user in self.likes:
                linked = {friend for link in self.links if user in link for friend in link}
                friends = sorted(linked - {user} - (self.erased - self.likes.keys()))
                assert found == {"id": user, "friends": friends, "items": sorted(self.likes[user])}
                eligible = self.catalogs[-1] - self.likes[user] - self.seen[user] - self.hidden
                assert sorted(listed(http, user, k=100)) == sorted(eligible)
                assert listed(http, user, k=3) == listed(http, user, k=100)[:3]


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_the_service_agrees_with_a_simple_reference(state, tmp_path, seed):
    random = Random(seed)
    world = Reference(random, tmp_path, state)
    writes = [world.sign_up, world.take_back, world.edit_friendship, world.interact] * 3
    with Server(world.models, "--state", state) as server:
        for swap in range(5):
            for _ in range(random.randrange(15, 40)):
                write = random.choice([*writes, world.hide, world.erase])
                write(server.http, random.choice(USERS), random.choice(ITEMS))
                world.check(server.http)
            back = len(world.catalogs) > 1 and (swap == 4 or random.random() < 0.5)
            (world.roll_back if back else world.retrain)(server.http)
            world.check(server.http)
