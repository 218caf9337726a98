from typing import NamedTuple

SOURCE = (
    "Liu, Li, Chen, Jiao, Luo, Wang: YuX: finite field multiplication based block ciphers for efficient FHE "
    "evaluation (IEEE Trans. Inf. Theory, 2024)"
)
MACHINE = "Intel Xeon Gold 6230R at 2.1 GHz, 256 GB"

# The rounds of the longest differential, linear, impossible differential, zero-correlation and integral distinguisher.
TABLE_I = {"Yu2X-8": (3, 3, 2, 2, 6), "Yu2X-16": (3, 3, 2, 2, 6), "YupX-65537": (2, 2, 2, 2, 6)}

# Table IV, for 1 to 6 rounds.
ACTIVE_SBOXES = (1, 5, 6, 10, 11, 15)
WEIGHTS = {"Yu2X-8": (16, 80, 96, 160, 176, 240), "YupX-65537": (32, 160, 192, 320, 352, 480)}

# Products with a constant, products of ciphertexts, rotations, Frobenius maps, depth. A dash is given as 0.
TABLE_V = {
    "AES (128,128,10)": (210, 40, 60, 110, 40),
    "LowMCv3 (128,80,13)": (0, 1209, 0, 0, 13),
    "LowMCv3 (256,128,14)": (0, 2646, 0, 0, 14),
    "CHAGHRI (189,189,8)": (64, 16, 32, 32, 32),
    "Yu2X-8 (128,128,12)": (0, 192, 0, 0, 24),
    "Yu2X-16 (256,128,12)": (0, 192, 0, 0, 24),
    "YupX (256,118,9)": (0, 144, 0, 0, 18),
}


class Benchmark(NamedTuple):
    p: int
    phi: int | None  # N
    log_q: int | None
    slots: int
    security: int | None  # λ'
    seconds: float
    kb_per_minute: float


TABLE_VI = {
    "AES (128,128,10)": Benchmark(2, 46080, 879, 1920, 151, 106.73, 1.05),
    "LowMCv3 (128,80,13)": Benchmark(2, 18000, 406, 720, 112, 335.02, 2.01),
    "LowMCv3 (256,80,13)": Benchmark(2, 18000, 406, 720, 112, 634.20, 2.12),
    "LowMCv3 (256,128,14)": Benchmark(2, 21168, 437, 756, 132, 997.74, 1.42),
    "Kreyvium (42,128,12)": Benchmark(2, 14112, 250, 504, 108, 478.43, 0.32),
    "Kreyvium (125,128,13)": Benchmark(2, 15004, 270, 682, 113, 566.36, 1.10),
    "Kreyvium (406,128,6)": Benchmark(2, None, None, 720, None, 1263.26, 1.69),
    "FLIP (1,128,4)": Benchmark(2, None, None, 630, None, 3.03, 1.52),
    "Rasta (525,128,5)": Benchmark(2, 14112, 200, 504, 139, 351.14, 5.51),
    "Rasta (351,128,6)": Benchmark(2, 18000, 270, 720, 140, 442.73, 4.18),
    "CHAGHRI (189,189,8)": Benchmark(2, 47628, 700, 126, 174, 78.24, 0.743),
    "Yu2X-8 (128,128,12)": Benchmark(2, 23040, 500, 960, 139, 70.33, 12.80),
    "Yu2X-16 (256,128,12)": Benchmark(2, 24576, 500, 512, 135, 77.86, 12.33),
    "Yu2X-16 (256,128,12), 2048 slots": Benchmark(2, 32768, 520, 2048, 199, 143.40, 26.78),
    "Yu2X-16 (256,128,14)": Benchmark(2, 32768, 620, 2048, 150, 203.14, 18.90),
    "Masta (16*128,128,4)": Benchmark(65537, 32768, 470, 32768, 163, 33.38, 115.04),
    "Masta (16*64,128,5)": Benchmark(65537, 32768, 550, 32768, 133, 28.50, 134.74),
    "Masta (16*32,128,6)": Benchmark(65537, 32768, 450, 32768, 169, 773.83, 9.92),
    "Masta (16*16,128,7)": Benchmark(65537, 32768, 500, 32768, 144, 242.6, 15.82),
    "Pasta (16*16,128,3)": Benchmark(65537, 32768, 400, 32768, 184, 25.66, 149.65),
    "HERA (16*16,128,5)": Benchmark(65537, 65536, 600, 32768, 254, 20.23, 189.82),
    "YupX (256,118,9)": Benchmark(65537, 32768, 853, 32768, 118, 71.57, 858.46),
    "YupX (256,128,12)": Benchmark(65537, 65536, 1120, 32768, 164, 221.65, 277.19),
    "YupX (256,128,14)": Benchmark(65537, 65536, 1300, 32768, 142, 308.50, 199.16),
}
