from typing import NamedTuple

SOURCE = "Fouque, Hadjibeyli, Kirchner: Homomorphic evaluation of lattice-based symmetric encryption schemes"
MACHINE = "Mac, Intel Core i7 at 2.4 GHz"


class Parameters(NamedTuple):
    levels: int
    m: int
    phi: int
    slots: int


class Time(NamedTuple):
    seconds: float
    ms_per_bit: float


TABLE_2 = {
    "LPN": Parameters(5, 4859, 4704, 168),
    "LWR": Parameters(3, 4051, 4050, 81),
    "LWR + extraction": Parameters(18, 15709, 15004, 682),
}
TABLE_3 = {
    "LPN-C": Time(28, 2.2),
    "LPN-C fully packed": Time(24, 5),
    "RLPN-C": Time(1300, 15),
    "RLPN-C fully packed": Time(14500, 6),
    "MLPN-C": Time(53, 0.15),
    "LWR-SYM": Time(0.07, 0.1),
    "LWR-SYM + extraction": Time(7.3, 5.3),
    "LWR-SYM fully packed": Time(0.05, 0.0008),
    "LWR-SYM fully packed + extraction": Time(160, 5.3),
    "RLWR-SYM": Time(28, 0.3),
    "RLWR-SYM + extraction": Time(1100, 6.3),
    "RLWR-SYM fully packed": Time(31, 0.0075),
}
TABLE_4 = {  # seconds to set HElib up, and to encrypt the key
    "LPN-C": (0.8, 9),
    "LPN-C fully packed": (0.7, 10),
    "RLPN-C": (0.8, 10),
    "RLPN-C fully packed": (0.7, 12),
    "MLPN-C": (0.6, 0.4),
    "LWR-SYM": (4.5, 2),
    "LWR-SYM + extraction": (32, 18),
    "LWR-SYM fully packed": (5.5, 1),
    "LWR-SYM fully packed + extraction": (28, 19),
    "RLWR-SYM": (5.1, 2),
    "RLWR-SYM + extraction": (32, 18),
    "RLWR-SYM fully packed": (5, 4),
    "RLWR-SYM fully packed + extraction": (28, 19),
}
TABLE_5 = {
    "AES-128 encryption": Time(245, 16),
    "AES-128 decryption": Time(394, 26),
    "LowMC": Time(506, 3.3),
    **{name: TABLE_3[name] for name in ("LPN-C", "MLPN-C", "LWR-SYM + extraction", "LWR-SYM fully packed")},
}
