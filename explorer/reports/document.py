"""What a report says, apart from how a format shows it.

All strings are plain text, which each format escapes. Outside `code`, a power such as 2^62.8 is typeset as one.
A table holds unrounded values, which CSV and JSON give as they are; its columns say how a reader sees them.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from explorer.output import cell_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PAPER_ROWS = 36  # of a table that may be cut, in Markdown and LaTeX
MISSING = "–"
_POWER = re.compile(r"(?<=[\w)])\^([-−]?\d+(?:\.\d+)?)")
_NAME = re.compile(r"[a-z0-9][a-z0-9-]*")


@dataclass(frozen=True)
class Span:
    style: Literal["plain", "code", "strong", "symbol", "power"]
    text: str


Text = str | Span | Sequence["Text"]
Row = Mapping[str, Any]


def code(text: object) -> Span:
    """A name or a command, shown character for character."""
    return Span("code", str(text))


def strong(text: str) -> Span:
    return Span("strong", text)


def symbol(text: str) -> Span:
    return Span("symbol", text)


def joined(texts: Sequence[Text], between: str = ", ") -> Text:
    return [part for text in texts for part in (between, text)][1:]


def printable(text: str) -> str:
    """One line, with control characters spelt out."""
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def spans(text: Text) -> Iterator[Span]:
    if isinstance(text, Span):
        yield Span(text.style, printable(text.text))
    elif isinstance(text, str):
        for index, part in enumerate(_POWER.split(printable(text))):
            if part:
                yield Span("power" if index % 2 else "plain", part)
    else:
        for each in text:
            yield from spans(each)


def plain(text: Text) -> str:
    return "".join(("^" if span.style == "power" else "") + span.text for span in spans(text))


@dataclass(frozen=True)
class Paragraph:
    text: Text
    warning: bool = False


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Text]


@dataclass(frozen=True)
class Command:
    line: str


@dataclass(frozen=True)
class Column:
    """`show` gets each value that is not None. Words stay on one line; prose wraps."""

    key: str
    heading: Text
    show: Callable[[Any], Text] = cell_text
    kind: Literal["number", "words", "prose"] = "number"
    optional: bool = False  # left out when it is empty in every row
    instead: Callable[[Row], Text | None] = lambda row: None  # what a row shows in place of its value, if anything

    def cell(self, row: Row) -> Text:
        value = row.get(self.key)
        return self.instead(row) or (MISSING if value is None else self.show(value))


@dataclass(frozen=True)
class Table:
    """A row may hold more fields than the columns show; the CSV has them all. A true `highlight` field shades it.

    A `turned` table has a line for each column and a column for each row, headed by the first column.
    A table with `most_rows` is cut to that length for reading, keeping the rows of lowest `priority`.
    """

    name: str  # of its files and its LaTeX label: lower-case letters, digits and hyphens
    caption: Text
    columns: Sequence[Column]
    rows: Sequence[Row]
    note: Text = ""
    sortable: bool = False
    turned: bool = False
    most_rows: int | None = None
    priority: Callable[[Row], int] = lambda row: 0

    def data(self) -> list[Row]:
        return [{key: value for key, value in row.items() if key != "highlight"} for row in self.rows]

    def view(self, paper: bool) -> "View":
        rows, note = self.rows, self.note
        if self.most_rows and len(rows) > (most := min(self.most_rows, PAPER_ROWS) if paper else self.most_rows):
            kept = sorted(range(len(rows)), key=lambda index: self.priority(self.rows[index]))[:most]
            note = (f"{most} of {len(rows):,} rows; the CSV form has them all. ", note)
            rows = [rows[index] for index in sorted(kept)]
        columns = [c for c in self.columns if not c.optional or any(c.cell(row) not in (MISSING, "") for row in rows)]
        if self.turned:
            head, *lines = [[column.heading, *(column.cell(row) for row in rows)] for column in columns]
            return View(head, ["words", *["prose"] * len(rows)], [Line(cells) for cells in lines], note)
        body = [
            Line([c.cell(row) for c in columns], [row.get(c.key) for c in columns], bool(row.get("highlight")))
            for row in rows
        ]
        return View([column.heading for column in columns], [column.kind for column in columns], body, note)


@dataclass(frozen=True)
class Line:
    cells: Sequence[Text]
    values: Sequence[Any] = ()  # to sort by
    highlight: bool = False


@dataclass(frozen=True)
class View:
    """A table as a reader sees it."""

    headings: Sequence[Text]
    kinds: Sequence[str]
    lines: Sequence[Line]
    note: Text


@dataclass(frozen=True)
class Figure:
    """`draw` fills one matplotlib Axes, `height` inches tall. `rows` are the plotted numbers, for a CSV file."""

    name: str
    caption: Text
    draw: Callable[["Axes"], None]
    height: float = 3.0
    rows: Sequence[Row] = ()

    def data(self) -> list[Row]:
        return list(self.rows)


@dataclass(frozen=True)
class Answer:
    """The answer to one of a reader's questions. The terminal prints only the `brief` part."""

    label: str
    brief: Text
    more: Text = ""

    @property
    def text(self) -> Text:
        return self.brief, " " if plain(self.more)[:1].strip() else "", self.more


@dataclass(frozen=True)
class Card:
    """What matters most about one design. A wide screen shows the figures beside the answers."""

    headline: Text
    answers: Sequence[Answer]
    figures: Sequence[Figure] = ()

    def in_turn(self) -> list["Plain"]:
        """The same, for a format that has one column."""
        items = [(strong(f"{each.label}. "), each.text) for each in self.answers]
        return [*([Paragraph(self.headline)] if self.headline else []), Bullets(items), *self.figures]


Plain = Paragraph | Bullets | Command | Table | Figure
Block = Plain | Card


@dataclass(frozen=True)
class Section:
    """A `folded` section shows only its title in HTML, until the reader opens it."""

    title: str
    blocks: Sequence[Block]
    folded: bool = False

    def in_turn(self) -> list[Plain]:
        return [part for block in self.blocks for part in (block.in_turn() if isinstance(block, Card) else [block])]


@dataclass(frozen=True)
class Document:
    """Sections without blocks are left out. `data` is the JSON form; without it, that is the tables by name."""

    title: Text
    subtitle: Text
    sections: Sequence[Section]
    data: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "sections", [section for section in self.sections if section.blocks])
        names = [each.name for each in self.exhibits()]
        if len(set(names)) < len(names) or not all(map(_NAME.fullmatch, names)):
            raise ValueError(f"tables and figures need distinct names of letters, digits and hyphens, not {names}")

    def blocks(self) -> list[Plain]:
        return [block for section in self.sections for block in section.in_turn()]

    def exhibits(self) -> list[Table | Figure]:
        return [block for block in self.blocks() if isinstance(block, Table | Figure)]

    def label(self, exhibit: Table | Figure) -> str:
        """Such as "Table 3"."""
        alike = [each.name for each in self.exhibits() if type(each) is type(exhibit)]
        return f"{type(exhibit).__name__} {alike.index(exhibit.name) + 1}"
