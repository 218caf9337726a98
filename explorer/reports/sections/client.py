"""The part of a report that shows what a design costs its client."""

from collections.abc import Sequence

from explorer.reports import wording
from explorer.reports.document import Column, Row, Table
from explorer.reports.numbers import significant, size, whole

_COLUMNS = (
    wording.DESIGN,
    Column("client_cycles_per_byte", "Cycles per byte", significant),
    Column("client_ns_per_byte", "Time per byte (ns)", significant),
    Column("xof_bytes_per_block", "XOF per block (bytes)", whole),
    Column("message_bits", "Message (bits)", whole, optional=True),
    Column("sent_bytes", "Sent for it", size, optional=True),
    Column("encrypted_key_bytes", "Encrypted key", size, optional=True),
    Column("setup_upload_bytes", "Sent once, in all", size, optional=True),
    Column("break_even_bytes", "Pays from", size, optional=True),
    Column("expansion_seconds", "Key expansion (s)", significant, optional=True),
)
_UPLOADS = (
    " The client sends its encrypted key and the evaluation keys once, and the server expands that key once. "
    "Transciphering pays from the amount of data at which it has sent less than FHE ciphertexts of the data would take."
)


def client_table(rows: Sequence[Row]) -> Table:
    """Each row has a design's name and the fields of `client_cost`, and may have those of an `evaluate` record."""
    processors = ", ".join(dict.fromkeys(filter(None, (row.get("client_processor") for row in rows))))
    note = (
        "Cycles and time are for encrypting a byte of the message, with the XOF, in the generated reference C, which "
        "holds one element to a variable; tuned code is faster, most of all over GF(2). ",
        f"They were measured on {processors}, in cycles of its time-stamp counter. " if processors else "",
        "The XOF's output is a mean over some blocks. A dash marks what could not be measured, as for a sampler in "
        "Python.",
        _UPLOADS if any(row.get("setup_upload_bytes") for row in rows) else "",
    )
    shown = [{key: row.get(key) for key in ("nickname", *(column.key for column in _COLUMNS))} for row in rows]
    return Table("client", "The client's cost.", _COLUMNS, shown, note)
