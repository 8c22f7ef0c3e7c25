"""Merges what the searches by words and by meaning found."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

# Damps the lead of a list's first places. Small, because the lists are short.
_DAMPING = 10
# Something is always nearest. Below this cosine similarity it is unrelated all the same, and would
# only widen the exposure.
_RELATED = 0.2


def nearest(similarities: Sequence[Mapping[int, float]]) -> list[int]:
    """Passages by their likeness to any one of the task's texts, best first."""
    best: dict[int, float] = {}
    for found in similarities:
        for id_, similarity in found.items():
            best[id_] = max(similarity, best.get(id_, similarity))
    return sorted((id_ for id_ in best if best[id_] >= _RELATED), key=lambda id_: (-best[id_], id_))


def fuse(*rankings: Sequence[int]) -> list[int]:
    """Reciprocal rank fusion, which needs no scores that could be compared."""
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        for place, id_ in enumerate(ranking):
            scores[id_] += 1 / (_DAMPING + place)
    return sorted(scores, key=lambda id_: -scores[id_])
