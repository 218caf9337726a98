"""A short name that a person can say, and a description in words, for a design that a search has composed."""

import hashlib
from collections.abc import Mapping

from ciphers.components.mds import tensor_axes
from ciphers.design import Design, Parameter
from ciphers.model.domain import GF2

_CONSONANTS, _VOWELS = "bdfgklmnprstvz", "aeiou"
_SYLLABLES = 3
_FIXED_COMPONENTS: dict[str, dict[str, Parameter]] = {
    "fasta": {"nonlinear": "chi", "linear": "fasta", "loading": "rotated", "output": "feed-forward"},
    "rasta": {"nonlinear": "chi", "linear": "dense", "loading": "rotated", "output": "feed-forward"},
}
_PHRASES = {
    "nonlinear": {
        "chi": "applies χ along each word",
        "chi3": "applies χ across groups of 3 words",
        "chi5": "applies χ across groups of 5 words",
        "across": "applies χ across all words",
        "feistel": "adds the AND of neighbouring bits of each even word to the next word",
        "squares": "adds to each element the square of the one before it",
        "products": "adds to each element the product of the two before it",
        "power": "raises each element to the least power that permutes the field",
    },
    "linear": {
        "parity": "{mixers} column-parity mixers with nonce-derived rotations between them",
        "fasta": "Fasta's column-parity mixers with nonce-derived rotations",
        "mds": "{mixers} MDS matrices across the words with nonce-derived rotations between them",
        "ring": "{mixers} Feistel passes round the words with nonce-derived rotations",
        "dense": "a nonce-derived invertible matrix",
        "drawn": "{mixers} nonce-derived matrices across the words with nonce-derived rotations between them",
        "vectors": "{mixers} Feistel passes round the words with nonce-derived rotations and masks",
        "tensor": "a fixed tensor product of MDS matrices of sizes {sides}",
        "fixed-parity": "{mixers} column-parity mixers with fixed rotations between them",
    },
    "loading": {
        "rotated": "fills it with rotated copies of the key",
        "padded": "fills it with the key and zeros",
        "diagonal": "starts from the key, multiplied element by element by a nonce-derived vector without zeros",
    },
    "output": {"feed-forward": "adds the key", "truncate": "hides {hidden} of the {elements}"},
}


def nickname(design: Design) -> str:
    """Three syllables from a hash of the name that rebuilds it, and the elements of its key, as in Kavotu-144."""
    digest = hashlib.shake_128(design.name.encode()).digest(2 * _SYLLABLES)
    pairs = zip(digest[::2], digest[1::2], strict=True)
    word = "".join(_CONSONANTS[first % len(_CONSONANTS)] + _VOWELS[second % len(_VOWELS)] for first, second in pairs)
    return f"{word.capitalize()}-{design.key.length}"


def description(design: Design) -> str | None:
    """Three sentences: the state, a round, and the output. None unless the design is made of components."""
    named = {**design.parameters, **_FIXED_COMPONENTS.get(design.family, {})}
    if not set(_PHRASES) <= set(named):
        return None
    s, b = int(named.get("s", named.get("n", 0))), int(named.get("b", 1))
    elements = "bits" if design.domain == GF2 else f"elements of {design.domain}"
    words = f", in {b} words of {s}" if b > 1 else ""
    facts = {"mixers": named.get("mixers"), "hidden": s * b - design.plaintext.length, "elements": elements.split()[0]}
    if named["linear"] == "tensor":
        facts["sides"] = " × ".join(map(str, tensor_axes(b) + tensor_axes(s)))
    said = {kind: _phrase(kind, named, facts) for kind in _PHRASES}
    if design.key.length == s * b and named["loading"] in ("rotated", "padded"):
        said["loading"] = "starts from the key"
    batch = f"; up to {named['batch']:,} blocks of one nonce share their linear layers" if named.get("batch") else ""
    return (
        f"This keystream generator has a state of {s * b} {elements}{words}, and {said['loading']}. "
        f"Each of its {design.rounds} rounds applies {said['linear']}, adds a nonce-derived constant, and then "
        f"{said['nonlinear']}. After one more linear layer it {said['output']}, which gives "
        f"{design.plaintext.length * design.element_bits:,} bits of keystream a block{batch}."
    )


def _phrase(kind: str, named: Mapping[str, Parameter], facts: Mapping[str, object]) -> str:
    """A user's own component is called by its name."""
    own = f"the component {named[kind]}" if kind == "linear" else f"applies the component {named[kind]}"
    return _PHRASES[kind].get(str(named[kind]), own).format(**facts)
