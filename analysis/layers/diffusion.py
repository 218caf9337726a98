"""How well one linear layer mixes: the share of its matrix that is set, and its branch number.

A family of layers has balanced diffusion if each entry of the matrix is 1 for half of them (Definition 1 of the Fasta
paper). A rotation-based matrix is made of circulant blocks, so the first column of each block stands for all.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from analysis.finding import Finding, Request, not_applicable
from analysis.layers.branch import Code, blocks, light_words
from analysis.structure.invertibility import linear_map
from analysis.structure.mixers import MixerLayer, mixer_layer
from analysis.structure.recognition import Structure
from analysis.structure.sboxes import boxes, is_affine
from analysis.structure.stages import Part
from ciphers.design import Block, Design
from ciphers.model.circuit import Op
from ciphers.model.linalg import is_invertible

LAYERS = 10_000
_MOST_SAMPLED_BITS = 1.1e9
_BATCH_BITS = 2**22
_MOST_DIGITS = 2048  # the width of a matrix that is written out
_BINS = 41
_FALSE_ALARM = 1e-4
_MOST_WORK = 3e8  # field operations for a branch number
_WIDEST_SBOX = 16  # elements


@dataclass(frozen=True)
class Diffusion:
    """The two samples of the Fasta paper's Figure 8, each beside that of random rotation-based matrices.

    The random ones are not restricted to invertible matrices, as the paper's are.
    """

    densities: NDArray[np.float64]  # for each layer, the share of its entries that are set
    probabilities: NDArray[np.float64]  # for each entry, the share of the layers that set it
    random_densities: NDArray[np.float64]
    random_probabilities: NDArray[np.float64]

    @property
    def bias(self) -> float:
        return float(np.abs(self.probabilities - 0.5).max())

    @property
    def tolerance(self) -> float:
        """A bias that a balanced family is most unlikely to show in this sample, by Hoeffding's inequality."""
        return math.sqrt(math.log(2 * len(self.probabilities) / _FALSE_ALARM) / (2 * len(self.densities)))

    def histograms(self) -> dict[str, dict[str, list[float]]]:
        """Figure 8a as "density" and 8b as "probability": bin edges, and the counts of both samples."""

        def both(ours: NDArray[np.float64], random: NDArray[np.float64], total: int) -> dict[str, list[float]]:
            low, high = (round(total * f(f(ours), f(random))) for f in (min, max))
            step = -(-(high - low + 1) // _BINS)  # whole steps, so that each bin has as many possible values
            edges = (np.arange(low, high + step + 1, step) - 0.5) / total
            family, reference = (np.histogram(sample, edges)[0].tolist() for sample in (ours, random))
            return {"edges": edges.tolist(), "family": family, "random": reference}

        return {
            "density": both(self.densities, self.random_densities, len(self.probabilities)),
            "probability": both(self.probabilities, self.random_probabilities, len(self.densities)),
        }


def sample_layers(layer: MixerLayer, count: int = LAYERS, seed: int = 0) -> Diffusion:
    rng, entries = np.random.default_rng(seed), layer.words**2 * layer.word
    batch = min(255, max(1, _BATCH_BITS // entries))  # so that a batch's counts fit a byte
    set_bits, densities = np.zeros(entries), list[float]()
    for first in range(0, count, batch):
        matrices = layer.first_rows(rng, min(batch, count - first)).reshape(-1, entries)
        set_bits += matrices.sum(axis=0, dtype=np.uint8)
        densities += [np.count_nonzero(matrix) / entries for matrix in matrices]
    random = rng.binomial(entries, 0.5, count) / entries, rng.binomial(count, 0.5, entries) / count
    return Diffusion(np.array(densities), set_bits / count, *random)


def _middle_stage(structure: Structure) -> Part | None:
    """The first linear stage that lies between two S-box layers and replaces the state, or else the first of all."""
    stages = [stage for stage in structure.stages if stage.replaces_state] if structure.is_spn else []
    stages = [stage for stage in stages if stage.width == structure.sbox_layers[0].width]
    inner = [stage for stage in stages if stage.nodes.start > structure.sbox_layers[0].nodes.start]
    return next((stage for stage in inner + stages if is_affine(stage)), None)


def balanced_diffusion(design: Design, count: int = LAYERS, seed: int = 0) -> Diffusion | None:
    """None unless the design's layers are made of mixers and rotations."""
    stage = _middle_stage(Structure(design))
    layer = mixer_layer(stage) if stage else None
    return sample_layers(layer, count, seed) if layer else None


_NO_STAGE = "no marked linear layer replaces the whole state between S-box layers"


def check(request: Request) -> list[Finding]:
    stage = _middle_stage(Structure(request.design))
    if stage is None:
        return [not_applicable("diffusion", _NO_STAGE)]
    if layer := mixer_layer(stage):
        count = min(LAYERS, max(2, int(_MOST_SAMPLED_BITS / (layer.words**2 * layer.word))))
        sample = sample_layers(layer, count, request.seed)
        balanced = sample.bias <= sample.tolerance
        note = (
            f"share of set entries in {count} drawn layers: {'balanced' if balanced else 'not balanced'}, with no "
            f"entry further than {sample.bias:.3f} from 1/2, where chance explains {sample.tolerance:.3f}"
        )
        details = {"layers": count, "balanced": balanced, "bias": sample.bias, "histograms": sample.histograms()}
        return [Finding("diffusion", None, None, float(sample.densities.mean()), "estimate", note, details=details)]
    n, drawn = stage.domain.degree, bool(stage.drawn_operations)
    if stage.width * n > _MOST_DIGITS:
        return [not_applicable("diffusion", f"the layer is wider than {_MOST_DIGITS}, and not made of mixers")]
    draws = request.design.draw([Block(request.seed % 2**request.design.nonce_bits, 0)]) if drawn else None
    linked = linear_map(stage, draws)[0].reshape(stage.width, n, stage.width, n).any(axis=(1, 3))
    note = f"share of the pairs of an input and an output element that {'one drawn' if drawn else 'the'} layer links"
    return [Finding("diffusion", None, None, float(linked.mean()), "estimate" if drawn else "exact", note)]


def branch_number(code: Code) -> tuple[int, int]:
    """A lower and an upper bound on the fewest active cells, which all have one size."""
    count, rows, degree = max(code.cells) + 1, len(code.checks), code.field.degree
    outputs, width = count - code.sources, len(code.cells) // count

    def affordable(size: int) -> bool:
        return math.comb(count, size) * (size * width) ** 2 * rows * (1 if degree <= 16 else degree) <= _MOST_WORK

    if affordable(outputs) and not code.has_word_on(outputs):
        return outputs + 1, outputs + 1
    matrix = code.field.array(code.checks)[:, :-rows]
    if width == 1 and rows == code.sources and is_invertible(code.field, matrix):
        return light_words(code.field, matrix, _MOST_WORK)
    most = 1 + int(matrix.reshape(outputs, width, -1, width).any(axis=(1, 3)).sum(axis=0).min())
    least, exact = code.branch_number(most, affordable)
    return least, least if exact else most


def branch_check(request: Request) -> list[Finding]:
    structure = Structure(request.design)
    stage = _middle_stage(structure)
    if stage is None:
        return [not_applicable("branch-number", _NO_STAGE)]
    if layer := mixer_layer(stage):
        note = "at most this many bits, in every drawn layer: far from MDS"
        return [Finding("branch-number", None, None, layer.known_branch, "bound", note, details={"mds": False})]
    found, field, unit = boxes(structure.sbox_layers[0]), stage.domain, "S-boxes"
    inputs, outputs = [[*box.outputs] for box in found], [[*box.inputs] for box in found]
    if len(found) == 1 or max(map(len, outputs)) > _WIDEST_SBOX:  # the layer has no separate S-boxes
        inputs = outputs = [[place] for place in range(stage.width)]
        unit = "elements"
    if stage.drawn_operations or {len(cell) * len(inputs) for cell in inputs + outputs} != {stage.width}:
        return [not_applicable("branch-number", "it needs a fixed linear layer between full layers of like S-boxes")]
    if any(stage.circuit.nodes[i].op is Op.FROBENIUS for i in stage.state_nodes) or stage.width > _MOST_DIGITS:
        return [not_applicable("branch-number", f"the layer is too wide, or not linear over {field}")]
    images = stage(np.eye(stage.width + 1, stage.width, -1, dtype=field.dtype))
    matrix = field.subtract(images[1:], images[:1]).T[np.ix_(np.ravel(outputs), np.ravel(inputs))]
    cells = len(inputs)
    codes = {code for _, code in blocks(field, matrix, [len(inputs[0])] * 2 * cells, cells) if code.sources}
    results = [(*branch_number(code), max(code.cells) + 1 - code.sources) for code in codes]
    if not matrix.reshape(len(matrix), cells, -1).any(axis=(0, 2)).all():  # a cell that nothing reads
        results.append((1, 1, 0))
    value, _, size = min(results)
    exact, invertible = value == min(most for _, most, _ in results), is_invertible(field, matrix)
    mds = None
    if not invertible or any(most <= mixed for _, most, mixed in results):
        mds = False
    elif all(least > mixed for least, _, mixed in results):
        mds = True
    verdict = {True: "MDS", False: "not MDS", None: "MDS or not is too costly to decide"}[mds]
    where = f"a block that mixes {size}" if invertible else "a layer that is not invertible"
    note = f"{'' if exact else 'at least this many '}active {unit} around {where}: {verdict}"
    details = {"mds": mds, "upper_bound": min(most for _, most, _ in results)}
    return [Finding("branch-number", None, None, value, "exact" if exact else "bound", note, details=details)]
