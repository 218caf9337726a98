"""The commands of an exported program, each in a process of its own, on toy rings."""

import functools
import json
import random
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from ciphers.design import Block, Design
from ciphers.model.domain import binary_field
from ciphers.registry import load_design
from fhe_eval.emit.limits import message_limits
from fhe_eval.emit.reference import references
from fhe_eval.timing.messages import to_elements

TOYS = json.loads((Path(__file__).parents[2] / "data/toy_designs.json").read_text())
long = pytest.mark.long


def keystream(c):
    key = c.key(4)
    x = key * c.drawn("factor", 4) + c.drawn("constant", 4)
    return x * x.rot(1) + key


# A user's cipher, with two bytes in a block, 8 nonces, and 64 blocks for a key.
OWN = Design(binary_field(0x13), 1, keystream, nonce_bits=3, data_limit=6).named('my "own" cipher')


class Parties:
    """A program, with new keys in a folder."""

    def __init__(self, program, design, folder):
        self.program, self.design, self.folder = program, design, folder
        self.run("keygen", "client", "server")

    def attempt(self, *arguments, **options):
        command = [self.program, *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False, **options)

    def run(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def refuses(self, *arguments, saying, status=2, **options):
        """It must also leave every file as it was."""
        before = self.files()
        done = self.attempt(*arguments, **options)
        assert done.returncode == status and saying in done.stderr and len(done.stderr.splitlines()) == 1, done.stderr
        assert self.files() == before

    def files(self):
        """But for the log that HElib keeps."""
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*") if path.suffix != ".log"}

    def write(self, name, content):
        (self.folder / name).write_bytes(content)
        return name

    def read(self, name):
        return (self.folder / name).read_bytes()

    def parts(self, name):
        """The fields of a file's header, and its contents."""
        header, _, contents = self.read(name).partition(b"\n\n")
        return dict(line.split(": ", 1) for line in header.decode().splitlines()[1:]), contents

    def keys(self):
        return [list(map(int, line.split())) for line in self.parts("client/cipher.key")[1].splitlines()]

    def encrypt(self, message, sent):
        self.run("encrypt", "client", self.write("message", message), sent)
        return sent

    def received(self, sent):
        """While the server runs, the client's folder is not there."""
        (self.folder / "client").rename(self.folder / "away")
        self.run("serve", "server", sent, f"{sent}.result")
        (self.folder / "away").rename(self.folder / "client")
        self.run("decrypt", "client", f"{sent}.result", f"{sent}.back")
        return self.read(f"{sent}.back")


@pytest.fixture(scope="module")
def program(builds):
    @functools.cache
    def of(name, packing, library="helib"):
        design = OWN if name == "own" else load_design(TOYS.get(name, name))
        plan = builds.toy_plan(design, packing, spare_bits=300 if name == "fasta" else 0)
        return getattr(builds, library)(plan), design

    return of


@pytest.fixture
def parties(program, tmp_path):
    return lambda *case: Parties(*program(*case), tmp_path)


@pytest.fixture(params=["helib", "lattigo"])
def hera(parties, request):
    return parties("hera-5", "sliced", request.param)


@pytest.fixture
def own(parties):
    return parties("own", "sliced")


@pytest.mark.parametrize(
    "case",
    [
        ("fasta", "packed"),  # on bits, with a key for each lane
        ("hera-5", "sliced"),
        ("hera-5", "sliced", "lattigo"),
        ("own", "sliced"),
        pytest.param(("rubato-128l", "sliced", "lattigo"), marks=long),
        pytest.param(("pasta-4", "packed", "lattigo"), marks=long),
        pytest.param(("rubato-128l", "sliced"), marks=long),  # its sender adds noise
        pytest.param(("aes-128", "packed"), marks=long),  # a block cipher
        pytest.param(("kreyvium", "sliced"), marks=long),  # its nonce counts
    ],
    ids="-".join,
)
def test_messages_of_any_length_come_back(parties, case):
    both = parties(*case)
    batch = int(re.search(r"verified: (\d+) message bits", both.run())[1])
    for size in (0, 1, 3, batch // 8, 2 * batch // 8 + 1):
        message = random.Random(size).randbytes(size)
        assert both.received(both.encrypt(message, f"sent-{size}")) == message
    assert len(both.read(f"sent-{size}.result")) > 2 * len(both.parts("sent-1.result")[1])


def test_what_is_sent_is_the_ciphers_ciphertext_under_a_new_nonce(hera):
    message, design = bytes(range(24)), hera.design  # three blocks of 16 elements, each of which carries 4 bits
    first, second = (hera.parts(hera.encrypt(message, name)) for name in ("a", "b"))
    assert first[0]["nonce"] != second[0]["nonce"] and first[1] != second[1]
    blocks = [Block(int(first[0]["nonce"], 16), number) for number in range(3)]
    plaintext = to_elements(message, design.domain).reshape(3, 16)
    ciphertext, _ = design.encrypt_blocks(np.array(hera.keys()), plaintext, blocks)
    assert f"{int.from_bytes(first[1]):0240b}" == "".join(f"{element:05b}" for element in ciphertext.ravel())


@long
def test_the_sender_adds_the_designs_noise(parties):
    both = parties("rubato-128l", "sliced")
    design, count = both.design, 400
    message = bytes(count * design.plaintext.length * design.element_bits // 8)
    fields, sent = both.parts(both.encrypt(message, "sent"))
    elements = np.unpackbits(np.frombuffer(sent, np.uint8)).reshape(count, -1, 9) @ (1 << np.arange(9))[::-1]
    blocks = [Block(int(fields["nonce"], 16), number) for number in range(count)]
    noise = design.decrypt_blocks(np.array(both.keys()), elements, blocks).astype(int) - design.tolerance
    assert abs(noise).max() <= design.tolerance and abs(noise.mean()) < 0.1
    assert noise.std() == pytest.approx((design.noise_deviation**2 + 1 / 12) ** 0.5, rel=0.1)


def test_secrets_are_the_owners_alone(hera):
    hera.received(hera.encrypt(b"secret", "sent"))
    secrets = [hera.folder / "client", *(hera.folder / "client").iterdir(), hera.folder / "sent.back"]
    assert len(secrets) == 5 and not any(path.stat().st_mode & 0o077 for path in secrets)
    assert [path.name for path in (hera.folder / "server").iterdir()] == ["server.keys"]
    for name in ("cipher.key", "bgv.key"):
        assert hera.parts(f"client/{name}")[1][-32:] not in hera.read("server/server.keys")


def test_wrong_cut_and_foreign_files_are_refused(hera):
    hera.received(hera.encrypt(b"a message", "sent"))
    hera.run("keygen", "client-2", "server-2")
    for command, folder, name in (("serve", "server", "sent"), ("decrypt", "client", "sent.result")):
        whole = hera.read(name)
        for content, saying in (
            (b"", "not a file that this program writes"),
            (whole[:80], "cut short"),
            (whole[:-1], "cut short"),
            (whole + b"\0", "damaged"),
            (whole[:-1] + bytes([whole[-1] ^ 1]), "damaged"),
            (whole.replace(b"bytes: 9", b"bytes: 8"), "damaged"),
        ):
            hera.refuses(command, folder, hera.write("bad", content), "out", saying=saying)
        hera.refuses(command, f"{folder}-2", name, "out", saying="belongs to the key pair")
        hera.refuses(command, folder, "missing", "out", saying="cannot read missing")
        hera.refuses(command, folder, folder, "out", saying="is a folder")
        hera.refuses(command, folder, name, "missing/out", saying="cannot write missing/out")
    hera.refuses("serve", "server", "sent.result", "out", saying="holds a server's result, and not a message")
    hera.refuses("serve", "client", "sent", "out", saying="cannot read client/server.keys")
    hera.refuses("decrypt", "server", "sent.result", "out", saying="cannot read server/bgv.key")
    hera.write("server-2/server.keys", hera.read("server/server.keys")[:-100])
    hera.refuses("serve", "server-2", "sent", "out", saying="server.keys is cut short")


def test_files_of_another_design_are_refused(hera, program):
    hera.write("message", b"a message")
    hera.program = program("own", "sliced")[0]
    hera.refuses("encrypt", "client", "message", "out", saying=f"belongs to the design {hera.design.name}")


@long
def test_files_of_other_parameters_are_refused(hera, program):
    hera.encrypt(b"a message", "sent")
    hera.program = program("hera-5", "packed")[0]
    hera.refuses("serve", "server", "sent", "out", saying="belongs to other parameters")


def test_nothing_is_overwritten_and_no_secret_goes_to_the_server(hera):
    for folders in (("client", "new"), ("new", "server"), ("new", "client")):
        hera.refuses("keygen", *folders, saying="is never overwritten")
    for folders in (("new", "new"), ("new", "./new/"), ("new", "."), ("new", "new/..")):
        hera.refuses("keygen", *folders, saying="must lie outside SERVER")
    hera.refuses("keygen", "new", "missing/server", saying="cannot make the folder")
    hera.received(hera.encrypt(b"a message", "sent"))
    for command in (
        ("encrypt", "client", "message"),
        ("serve", "server", "sent"),
        ("decrypt", "client", "sent.result"),
    ):
        hera.refuses(*command, "client/bgv.key", saying="is never overwritten")


def test_a_write_that_fails_leaves_nothing(hera):
    def small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    hera.encrypt(b"a message", "sent")
    for command in (("keygen", "new", "new-server"), ("serve", "server", "sent", "out")):
        hera.refuses(*command, saying="cannot write", preexec_fn=small_files)


@long
def test_a_slow_command_says_what_it_is_doing(hera):
    command = [hera.program, "encrypt", "client", "/dev/stdin", "sent"]
    with subprocess.Popen(command, cwd=hera.folder, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as waiting:
        assert waiting.stderr.readline() == b"after 10 s: reading the files and the keys\n"
        waiting.communicate(b"a message")
    assert hera.received("sent") == b"a message"


def test_the_command_line(hera):
    text = hera.run("--help")
    assert "keygen CLIENT SERVER" in text and "not authenticated" in text and text == hera.run("serve", "-h")
    hera.refuses("sign", saying="there is no command sign")
    hera.refuses("encrypt", "client", saying="takes 3 arguments")
    hera.refuses("keygen", "--force", "new", saying="neither a name nor an option")


def test_the_data_limit_holds_across_messages(own):
    own.encrypt(bytes(2 * 40), "first")
    own.refuses("encrypt", "client", own.write("long", bytes(2 * 24 + 1)), "out", saying="leaves 24 of 64", status=1)
    own.refuses("encrypt", "client", own.write("short", b"a"), "missing/out", saying="cannot write")
    own.encrypt(bytes(2 * 24), "second")
    own.refuses("encrypt", "client", "short", "out", saying="leaves 0 of 64", status=1)
    own.refuses("import", "client", 0, "short", "out", saying="leaves 0 of 64", status=1)
    own.write("client/usage", own.read("client/usage").rsplit(b"0x", 1)[0])
    own.refuses("encrypt", "client", "short", "out", saying="usage is cut short")


def test_no_nonce_is_used_twice_even_by_processes_that_run_at_once(own):
    command = [own.program, "encrypt", "client", own.write("message", b"a")]
    running = [subprocess.Popen([*command, f"sent-{i}"], cwd=own.folder) for i in range(8)]
    assert [process.wait() for process in running] == [0] * 8
    assert {int(own.parts(f"sent-{i}")[0]["nonce"], 16) for i in range(8)} == set(range(8))
    own.refuses(*command[1:], "out", saying="nonces are used up", status=1)


def test_a_message_from_the_reference_is_served(hera, builds):
    source = {"reference.c": references(hera.design)["reference.c"]}
    reference = builds.folder(source, ["cc", "-std=c99", "reference.c", "-o", "reference"]) / "reference"
    message, [key] = b"sixteen bytes...", hera.keys()
    text = b"".join(
        subprocess.check_output([reference, "12345", str(number)], input=" ".join(map(str, key + block)).encode())
        for number, block in enumerate(to_elements(message, hera.design.domain).reshape(2, 16).tolist())
    )
    hera.run("import", "--decimal", "client", 12345, hera.write("elements", text), "sent")
    assert hera.received("sent") == message
    hera.refuses("import", "--decimal", "client", hex(12345), "elements", "out", saying="has used this nonce")
    hera.refuses("import", "client", 1, "elements", "out", saying="give the elements with --decimal")
    for nonce in (2**64, "0x", "12f"):
        hera.refuses("import", "--decimal", "client", nonce, "elements", "out", saying="a nonce is a number below 2^64")
    hera.refuses("import", "--decimal", "client", 1, hera.write("bad", b"3 17"), "out", saying="from 0 to 16")
    hera.refuses("import", "--decimal", "client", 1, hera.write("bad", b"\n"), "out", saying="bad is empty")


def test_bytes_from_another_program_are_served(own):
    message = b"seven b"
    plaintext = to_elements(message + b"\0", OWN.domain).reshape(4, 4)
    ciphertext, _ = OWN.encrypt_blocks(np.array(own.keys()), plaintext, [Block(5, number) for number in range(4)])
    sent = bytes((ciphertext.astype(int).reshape(8, 2) @ [16, 1]).tolist()[:7])
    own.run("import", "client", 5, own.write("bytes", sent), "sent")
    assert own.received("sent") == message


@long
@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")
def test_a_file_from_openssl_is_served(parties):
    both, iv = parties("aes-ctr:rounds=10", "packed"), 2**64 - 1  # the counter carries into its upper half
    message = random.Random(0).randbytes(77)
    command = ["openssl", "enc", "-aes-128-ctr", "-K", bytes(both.keys()[0]).hex(), "-iv", f"{iv:032x}"]
    both.run("import", "client", hex(iv), both.write("bytes", subprocess.check_output(command, input=message)), "sent")
    assert both.received("sent") == message
    for overlapping in (iv + 4, iv - 4):
        both.refuses("import", "client", overlapping, "bytes", "out", saying="or its counter has")
    for apart in (iv + 5, iv - 5, iv + 2**64):
        both.run("import", "client", apart, "bytes", f"sent-{apart}")


@long
def test_a_design_without_decryption_has_no_roles(program, tmp_path):
    done = subprocess.run([program("seljuk-16x8", "packed")[0], "keygen", "a", "b"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 2 and b"has no decryption" in done.stderr and not (tmp_path / "a").exists()


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("hera-5", (2**60, 2**63, True, False, 64)),
        ("aes-128-ctr", (2**56, 2**63, True, True, 128)),
        ("aes-128", (2**63, 2**63, False, False, 0)),
    ],
)
def test_the_limits_come_from_the_sampler(name, limits):
    assert message_limits(load_design(name)) == limits
