"""The terms of the taste score: how well an item suits a user, going by the model alone.

    taste(item) = query · item vector + boost(item)

`vectors.py` gives the terms of the query. Each voter votes for a few items, and gives two terms of
the boost. `query.py` joins them. Taste is the first of the ranker's signals; the others are in
`ranking.signals`.
"""

from ranking.terms import followed, related, vectors

VOTERS = (related.VOTER, followed.VOTER)  # in the order that `query.py` calls them

# A model stores its weights in this order, so new terms go last.
VECTOR_TERMS = vectors.TERMS
TERMS = (*VECTOR_TERMS, *(term for voter in VOTERS for term in voter.terms))
