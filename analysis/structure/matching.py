"""Which element of one state stands for which element of another, however the circuit numbers them.

A *chain* is a list of matrices of whole numbers. Each joins the elements of one state, in its columns, to those of the
next state, in its rows. Two chains are matched by colour refinement, as graphs are.
"""

from collections.abc import Sequence

import numpy as np

from analysis.structure.wires import Ids
from ciphers.model.domain import Values


def matching(first: Sequence[Values], second: Sequence[Values]) -> Ids | None:
    """For each element at the start of one chain, its like in the other; None if the chains differ.

    Where a symmetry leaves a choice, the elements of the lowest numbers are paired.
    """
    links = [hashed(np.array(pair)) for pair in zip(first, second, strict=True)]
    colours = np.ones((len(links) + 1, 2, len(first[0])), np.uint64)
    while True:
        _refine(colours, links)
        if (np.sort(colours[:, 0]) != np.sort(colours[:, 1])).any():
            return None
        equal = colours[0, 0, :, None] == colours[0, 1]
        if not len(tied := np.flatnonzero(equal.sum(axis=1) > 1)):
            return np.asarray(equal.argmax(axis=1))
        colours[0, [0, 1], [tied[0], equal[tied[0]].argmax()]] += np.uint64(1)


def _refine(colours: Values, links: list[Values]) -> None:
    """Mixes the colours of its neighbours into that of each element, until no more elements are told apart."""
    before = 0
    while (count := sum(len(np.unique(state)) for state in colours)) > before:
        before = count
        for i, link in enumerate(links):
            colours[i + 1] = hashed(colours[i + 1] + (link @ hashed(colours[i])[..., None])[..., 0])
        for i, link in reversed(list(enumerate(links))):
            colours[i] = hashed(colours[i] + (hashed(colours[i + 1])[:, None] @ link)[:, 0])


def hashed(numbers: Values) -> Values:
    """A hash of each number in a machine word. Zero stays zero."""
    words = numbers.astype(np.uint64, copy=False)
    for _ in range(2):
        words = (words ^ words >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return words ^ words >> np.uint64(29)
