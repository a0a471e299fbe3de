"""What a score is made of, with one file for each signal.

    score(item) = query · item vector + boost(item)

`vectors.py` gives the terms of the query. Every other signal votes for a few items, and gives two
terms of the boost. To add one, write a file with a `SIGNAL`, and append it to `VOTING_SIGNALS`.
`train` then fits its weights, and models from before it rank without it.
"""

from ranking.signals import followed, related, vectors

VOTING_SIGNALS = (related.SIGNAL, followed.SIGNAL)

# A model stores its weights in this order, so new terms go last.
VECTOR_TERMS = vectors.TERMS
TERMS = (*VECTOR_TERMS, *(term for signal in VOTING_SIGNALS for term in signal.terms))
