from typing import NamedTuple

SOURCE = (
    "Canteaut et al.: Stream ciphers: a practical solution for efficient homomorphic-ciphertext compression "
    "(ePrint 2015/113)"
)
MACHINE = "4 AMD Opteron 6172, 64 GB"

SPARE_LEVELS = 7
LEVEL = {"Trivium": 80, "Kreyvium": 128, "LowMC": 118}  # κ; LowMC's is printed as "? ≤ 118"


class HElibRow(NamedTuple):
    bits: int  # N, from one IV
    depth: int
    slots: int
    seconds: float
    bits_per_minute: float


class FvRow(NamedTuple):
    bits: int
    depth: int
    one_core: float  # seconds
    all_cores: float


# The two tables of section 4. Each cipher is timed at its least depth, and with the spare levels.
HELIB = {
    "Trivium-12": (HElibRow(45, 12, 600, 1417.4, 1143.0), HElibRow(45, 19, 720, 4420.3, 439.8)),
    "Trivium-13": (HElibRow(136, 13, 600, 3650.3, 1341.3), HElibRow(136, 20, 720, 11379.7, 516.3)),
    "Kreyvium-12": (HElibRow(42, 12, 504, 1715.0, 740.5), HElibRow(42, 19, 756, 4956.0, 384.4)),
    "Kreyvium-13": (HElibRow(124, 13, 682, 3987.2, 1272.6), HElibRow(124, 20, 480, 12450.8, 286.8)),
    "LowMC-128": (HElibRow(256, 13, 682, 3608.4, 2903.1), HElibRow(256, 20, 480, 10619.6, 694.3)),
    "LowMC-128 [2]": (HElibRow(256, 13, 682, 3368.8, 3109.6), HElibRow(256, 20, 480, 9977.1, 739.0)),
}
FV = {
    "Trivium-12": (FvRow(57, 12, 681.5, 26.8), FvRow(57, 19, 2097.1, 67.6)),
    "Trivium-13": (FvRow(136, 13, 888.2, 33.9), FvRow(136, 20, 2395.0, 77.2)),
    "Kreyvium-12": (FvRow(46, 12, 904.4, 35.3), FvRow(46, 19, 2806.3, 82.4)),
    "Kreyvium-13": (FvRow(125, 13, 1318.6, 49.7), FvRow(125, 20, 3331.4, 97.9)),
    "LowMC-128": (FvRow(256, 14, 1531.1, 171.0), FvRow(256, 21, 3347.8, 329.0)),
}
EXPANSION = {"Trivium": 1.08, "Kreyvium": 1.16}  # for a message of 1 GB
