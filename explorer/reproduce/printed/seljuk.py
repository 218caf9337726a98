from typing import NamedTuple

SOURCE = "Ashur, Mahzoun, Toprakhisar: How not to design an efficient FHE-friendly block cipher: Seljuk"
MACHINE = "4 Intel Xeon Gold 6136 at 3.0 GHz, 3 TB"


class Benchmark(NamedTuple):
    m: int
    security: float
    rounds: int
    minutes: float


TABLE_1 = {
    "AES": Benchmark(53261, 141.924, 10, 1.4),
    "Seljuk 16x8": Benchmark(116885, 132.476, 10, 13.07),
    "Seljuk 32x4": Benchmark(164737, 206.157, 10, 27.58),
    "Seljuk 64x2": Benchmark(164737, 142.462, 13, 50.94),
}
# "A performs x% faster than B", from sections 3 and 4.3. Table 1 shows what it means: 1 - 1.4/13.07 is 89%.
PERCENT_FASTER = {("AES", "Vision 8x16"): 88, ("AES", "Seljuk 16x8"): 89, ("Seljuk 64x2", "Vision 64x2"): 58}
