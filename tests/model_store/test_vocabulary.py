"""Ids and their rows."""

import pytest

from model_store import vocabulary


@pytest.mark.parametrize("known", [0, 1, 500])
@pytest.mark.parametrize("asked", [0, 10, 1_000])
def test_ids_looked_up_together_get_their_own_rows(known, asked):
    ids = vocabulary.Vocabulary.of([f"é{n}" for n in range(known)])
    numbers = [n * 7 % 600 for n in range(asked)]
    found = ids.rows_of([f"é{n}" for n in numbers])
    assert found.tolist() == [n if n < known else -1 for n in numbers]
