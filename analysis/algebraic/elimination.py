"""Gaussian elimination on some thousands of unknowns, over a prime field."""

import numpy as np

from analysis.algebraic.sliced import pack
from analysis.structure.invertibility import kernel
from ciphers.model.domain import Domain, Values

_ROWS_AT_ONCE = 128  # so that they stay in the cache


def _reduce_packed(rows: Values) -> dict[int, int]:
    """Reduces in place, eight columns at a time with a table of the pivot rows' sums. Gives each pivot's row."""
    pivots, unused = dict[int, int](), np.ones(len(rows), bool)
    for strip, column in enumerate(rows.view(np.uint8).T):
        rest, span, chosen = rows[:, strip // 8 :], [0], list[int]()
        table = np.zeros_like(rest[:1])
        for row in np.sort(np.unique(column * unused, return_index=True)[1]).tolist():
            if unused[row] and (byte := int(column[row])) not in span:
                span += [known ^ byte for known in span]
                table = np.vstack([table, table ^ rest[row]])
                chosen.append(row)
        if not chosen:
            continue
        bits = sorted({byte.bit_length() - 1 for byte in span[1:]})
        mask, entry = sum(1 << bit for bit in bits), np.zeros(256, np.intp)
        entry[np.array(span) & mask] = np.arange(len(span))
        entries = entry[column & mask]
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            rest[first : first + _ROWS_AT_ONCE] ^= table[entries[first : first + _ROWS_AT_ONCE]]
        rest[chosen], unused[chosen] = table[entry[1 << np.array(bits)]], False
        pivots |= {8 * strip + bit: row for bit, row in zip(bits, chosen, strict=True)}
    return pivots


def reduced(field: Domain, rows: Values) -> tuple[list[int], Values]:
    """The pivot columns and the non-zero rows of the reduced echelon form."""
    from flint import nmod_mat

    form, rank = nmod_mat(len(rows), rows.shape[1], rows.ravel().tolist(), field.p).rref()
    entries = np.fromiter(map(int, form.entries()), np.uint64).reshape(rows.shape)[:rank].astype(field.dtype)
    return (entries != 0).argmax(axis=1).tolist(), entries


def solve(field: Domain, rows: Values, columns: int) -> tuple[list[int], Values]:
    """The rows that are independent of those before them, and a basis of the kernel. Over GF(2) rows are packed."""
    if field.size > 2:
        independent = reduced(field, rows.T)[0]
        return independent, kernel(rows[independent], field.p)
    pivots = _reduce_packed(rows := rows & pack(np.ones(columns, np.uint8)))
    free = np.setdiff1d(np.arange(columns), list(pivots))
    basis = np.zeros((len(free), columns), np.uint8)
    basis[np.arange(len(free)), free] = 1
    basis[:, list(pivots)] = (
        rows.view(np.uint8)[list(pivots.values())][:, free // 8] >> (free % 8).astype(np.uint8) & 1
    ).T
    return sorted(pivots.values()), basis
