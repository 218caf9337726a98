"""Simeck32/64 (Yang, Zhu, Suder, Aagaard, Gong). Try: fhe-explorer show examples/simeck.py:simeck"""

from explorer import GF2, Design, bits_of, concat, family

Z = 0x9A42BB1F  # bit i goes into the constant of round i


def feistel_round(c, left, right, key):
    with c.sbox():
        mixed = left & left.rot(5)
    with c.linear():
        mixed = right ^ mixed ^ left.rot(1)
    return mixed ^ key, left


@family
def simeck(rounds=32):
    def run(c, order):
        keys = c.key(64).split(4)[::-1]
        with c.key_schedule():
            for i in range(rounds - 4):
                constant = bits_of(0xFFFC ^ (Z >> i % 31 & 1), 16)
                keys.append(feistel_round(c, keys[i + 1], keys[i], constant)[0])
        keys = keys[:rounds][::order]
        left, right = c.data(32).split(2)[::order]
        for i in c.rounds(rounds):
            left, right = feistel_round(c, left, right, keys[i])
        return concat([left, right][::order])

    return Design(GF2, security=64, encrypt=lambda c: run(c, 1), decrypt=lambda c: run(c, -1))
