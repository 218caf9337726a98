"""What a part of a search has found, as plain data that can leave its process and be joined with that of others."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace

from search.designs.records import Candidate, Rejection, StructureSummary


@dataclass
class SearchResult:
    candidates: dict[tuple[object, ...], Candidate] = field(default_factory=dict)
    rejected: list[Rejection] = field(default_factory=list)
    ranked: dict[str | None, set[Hashable]] = field(default_factory=dict)  # the ciphers, by their structure
    quickest: list[StructureSummary] = field(default_factory=list)  # within the limits: of each structure, in each part

    @property
    def designs_ranked(self) -> int:
        """A cipher that serves two spaces counts once."""
        return len(set[Hashable]().union(*self.ranked.values()))

    def structures(self) -> list[StructureSummary]:
        """The quickest first."""
        rows: dict[str, StructureSummary] = {}
        without_a_fit = (StructureSummary(label, 0) for label in self.ranked if label)
        for row in (*sorted(self.quickest, key=lambda row: row.closed_form_ms_per_bit or 0), *without_a_fit):
            rows.setdefault(row.structure, replace(row, designs_ranked=len(self.ranked[row.structure])))
        return list(rows.values())


def joined(parts: Iterable[SearchResult]) -> SearchResult:
    """A candidate that two parts found is listed once, with the roles that it has in either."""
    whole = SearchResult()
    for part in parts:
        for key, candidate in part.candidates.items():
            first = whole.candidates.setdefault(key, candidate)
            first.published |= candidate.published
            first.compared |= candidate.compared
        for label, designs in part.ranked.items():
            whole.ranked.setdefault(label, set()).update(designs)
        whole.rejected += part.rejected
        whole.quickest += part.quickest
    return whole
