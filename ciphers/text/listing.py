"""Any design's circuits as text, complete enough to be implemented from."""

import json
from collections.abc import Iterator

from ciphers.design import Design
from ciphers.model.circuit import Amount, Circuit, DrawnIndices, DrawnMatrix, Node, Op, TopBits
from ciphers.model.domain import Domain
from ciphers.model.draws import declared
from ciphers.text.templates import render


def listing(design: Design, emitted: bool = False) -> str:
    """Markdown. `emitted` says that the reference programs lie beside it."""
    circuits = {"Keystream" if design.keystream else "Encryption": design.core}
    if design.decrypt:
        circuits["Decryption"] = design.decryption
    domains: dict[Domain, str] = {}
    matrices: dict[str, str] = {}  # names, by their rows as text
    programs = {title: list(_lines(circuit, domains, matrices)) for title, circuit in circuits.items()}
    return render(
        "listing.md.j2",
        design=design,
        emitted=emitted,
        domains={name: domain for domain, name in domains.items()},
        programs=programs,
        values=declared(design.core),
        matrices=matrices,
    )


def _lines(circuit: Circuit, domains: dict[Domain, str], matrices: dict[str, str]) -> Iterator[str]:
    heading = ""
    for index in circuit.needed_for([circuit.output]):
        node = circuit.nodes[index]
        layer = "" if node.layer is None else f", {json.dumps(circuit.layers[node.layer].name)}"
        if heading != (heading := f"# round {node.round}{layer}"):
            yield heading
        domain = domains.setdefault(node.domain, f"D{len(domains)}")
        operands = [f"x{operand}" for operand in node.operands]
        yield " ".join([f"x{index} : {domain} {node.length} = {node.op.value}", *operands, *_details(node, matrices)])


def _details(node: Node, matrices: dict[str, str]) -> list[str]:
    match node.attribute:
        case None:
            return []
        case int(number):
            return [str(number)]
        case str(name) | DrawnIndices(name) | DrawnMatrix(name):
            return [json.dumps(name)]
        case Amount(name, options):
            return [json.dumps(name), *map(str, options)]
        case TopBits(dropped):
            return [str(dropped)]
        case matrix if node.op is Op.MATRIX:
            rows = "\n".join(("" if node.domain.size == 2 else " ").join(map(str, row)) for row in matrix.tolist())
            return [matrices.setdefault(rows, f"M{len(matrices)}")]
        case numbers:
            return list(map(str, numbers.tolist()))
