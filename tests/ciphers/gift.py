"""GIFT-64 (Banik et al., CHES 2017), with nothing but what docs/writing-a-cipher.md describes."""

from explorer import GF2, Design, bits_of, family, interleave, lookup

SBOX = [1, 10, 4, 12, 6, 15, 3, 9, 2, 13, 11, 7, 5, 0, 8, 14]
TARGET = [63 - (4 * (i // 16) + 16 * ((3 * (i % 16 // 4) + i % 4) % 4) + i % 4) for i in reversed(range(64))]


@family
def gift(rounds=28):
    def round_keys(c):
        k, zero, counter, keys = c.key(128).split(8)[::-1], c.constant([0] * 16), 0, []
        with c.key_schedule():
            for _ in range(rounds):
                counter = counter << 1 & 63 | (counter >> 5 ^ counter >> 4 ^ 1) & 1
                keys.append(interleave([zero ^ bits_of(0x8000 | counter, 16), zero, k[1], k[0]]))
                k = [*k[2:], k[0].rot(-12), k[1].rot(-2)]
        return keys

    def encrypt(c):
        keys, x = round_keys(c), c.data(64)
        for i in c.rounds(rounds):
            with c.sbox():
                x = interleave(lookup(SBOX, x.deal(4)))
            x = x[[TARGET.index(j) for j in range(64)]] ^ keys[i]
        return x

    def decrypt(c):
        keys, x = round_keys(c)[::-1], c.data(64)
        for i in c.rounds(rounds):
            x = (x ^ keys[i])[TARGET]
            with c.sbox():
                x = interleave(lookup([SBOX.index(y) for y in range(16)], x.deal(4)))
        return x

    return Design(GF2, security=128, encrypt=encrypt, decrypt=decrypt)
