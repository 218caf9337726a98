"""Words as vector files write them: bit strings, hex strings, or lists of numbers."""

import re

import numpy as np

from ciphers.model.domain import Domain, Values
from fhe_common.json_file import Entry


def read_word(entry: Entry, domain: Domain, length: int | None = None) -> Values:
    """Hex is read from the left, most significant bit first."""
    if isinstance(entry.value, str):
        values = _from_text(entry, domain, length)
    elif isinstance(entry.value, list):
        values = domain.array([item.integer(domain.size) for item in entry.items()])
    else:
        raise entry.error("expected a list of numbers, or bits or hex in quotes")
    if length not in (None, len(values)):
        raise entry.error(f"expected {length} elements of {domain}, not {len(values)}")
    return values


def _from_text(entry: Entry, domain: Domain, length: int | None) -> Values:
    text = entry.value.lower()
    groups = [group.removeprefix("0x") for group in re.findall(r"[^\s,:_]+", text)]
    digits = "".join(groups)
    if not re.fullmatch("[0-9a-f]+", digits):
        wrong = re.search("[^0-9a-f]", digits)
        raise entry.error(f"{wrong[0]!r} is not a binary or hex digit" if wrong else "the value is empty")
    if domain.size == 2 and "0x" not in text and not digits.strip("01") and 4 * len(digits) != length:
        return np.frombuffer(digits.encode(), dtype=np.uint8) - ord("0")
    if domain.size == 2:
        if length is None and "0x" not in text and len(digits.replace("0", "").replace("1", "")) * 16 < len(digits):
            raise entry.error("a bit string holds only 0 and 1; if this is hex, start it with 0x")
        packed = bytes.fromhex(digits + "0" * (len(digits) % 2))
        return np.unpackbits(np.frombuffer(packed, np.uint8), count=4 * len(digits))
    width = domain.bits // 4
    if domain.size != 16**width:
        raise entry.error(f"write a word over {domain} as a list of numbers")
    if len(digits) % width or (width > 1 and any(len(group) % 2 and len(group) % width for group in groups)):
        raise entry.error(f"an element of {domain} takes {width} hex digits; add leading zeros, or write a list")
    return domain.array([int(digits[i : i + width], 16) for i in range(0, len(digits), width)])


def written(values: Values, domain: Domain | None) -> object:
    """For JSON: words over GF(2) as bit strings, and numbers that a double may not hold as decimal strings."""
    if values.ndim > 1:
        return [written(row, domain) for row in values]
    if domain and domain.size == 2:
        return (values.astype(np.uint8) + ord("0")).tobytes().decode()
    return [str(value) for value in values] if domain and domain.size > 2**53 else values.tolist()
