"""A small private set intersection on items that a client sent under YupX.

The server evaluates Π (x - y) over its own items y, times a random non-zero factor, on each of the client's items x.
The client decrypts, and sees zero exactly where the sets meet. This shows the data flow; a real protocol also needs a
fresh factor for each item and must hide the server's circuit in the noise. Pass --full for all 9 rounds.
"""

import secrets
import sys

import explorer

P = 65537
SERVER_ITEMS = [3, 1000, 4242, 65000]
CLIENT_ITEMS = [7, 3, 99, 4242, 12, 13, 14, 15, 500, 501, 502, 503, 64999, 65000, 1, 2]
FACTORS = [1 + secrets.randbelow(P - 1) for _ in range(16)]


def membership(items):
    a, b, c, d = (items - y for y in SERVER_ITEMS)
    return (a * b) * (c * d) * FACTORS


toy = {"design": "yupx-65537-9:rounds=2", "m": 64, "insecure": True}
answers = []
record = explorer.evaluate(
    **({"design": "yupx-65537-9"} if "--full" in sys.argv else toy),
    message=CLIENT_ITEMS,
    compute=membership,
    on_result=answers.extend,
)
common = {item for item, answer in zip(CLIENT_ITEMS, answers[0], strict=True) if answer == 0}
print(f"common items: {sorted(common)}, at m = {record['m']} in {record['eval_seconds']:.2f} s")
sys.exit(0 if common == set(CLIENT_ITEMS) & set(SERVER_ITEMS) else 1)
