from typing import NamedTuple

SOURCE = "Cid, Indrøy, Raddum: FASTA, a stream cipher for fast FHE evaluation (ePrint 2021/1205)"
MACHINE = "MacBook Pro, Intel Core i5 at 2.3 GHz, 16 GB"

# Section 6.
M, BITS, SLOTS = 30269, 500, 329
SECURITY = 128  # "just over"
BITS_USED = 260  # "approximately"


class Time(NamedTuple):
    """Seconds for each keystream bit."""

    chi: float
    linear: float
    total: float


TABLE_1 = {
    "TFHE, Rasta, bit-sliced [DGH+21a]": Time(0.3640, 13.902, 14.266),
    "BGV, Rasta, bit-sliced": Time(3.079, 0.510, 3.589),
    "BFV, Rasta, bit-sliced": Time(0.6122, 0.1918, 0.8040),
    "BGV, Rasta, packed": Time(0.0956, 1.0083, 1.1039),
    "FHEW, Rasta, bit-sliced": Time(15.73, 1197.8, 1213.6),
    "TFHE, Rasta, bit-sliced": Time(0.2296, 11.331, 11.56),
    "BGV, Rasta*, packed": Time(0.0166, 0.2670, 0.2836),
    "BGV, Fasta, packed": Time(0.0166, 0.0260, 0.0427),
}

# Section 5.1.
LAYERS = 10_000
MEAN_DENSITY, MEAN_PROBABILITY = 50, 0.5
CIRCULANT_BLOCKS = 25

# Section 5.2.
DEGREE, DEGREE_WITHOUT_LAST_CHI = 64, 33
EQUATIONS_PER_BIT = 5
LOG2_MONOMIALS = {"all rounds": 535, "last χ peeled off": 276, "128 key bits guessed": 252}
EQUATIONS_PER_BLOCK, LOG2_BLOCKS, LOG2_EQUATIONS = 8225, 54, 66.3
