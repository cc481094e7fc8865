"""Simulated expression data with a planted module, for which the answer is known."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from distfish.core.errors import InputError
from distfish.core.tasks import derive_seed
from distfish.system.files import import_optional

_MODULE_COUNT, _MODULE_SIZE, _CELL_BAIT_SIZE = 5, 50, 10
_DEPTH_PER_GENE = 0.12
"""The mean count per gene and cell: 3,000 molecules in a cell of 25,000 genes."""


class Simulation(NamedTuple):
    """The result of `simulate`."""

    tissues: dict[str, pd.DataFrame]
    """Log expression by tissue, genes × samples. Tissues named ``silent_…`` lack the module."""
    bait: list[str]
    """The genes of the module that serve as the bait."""
    planted: list[str]
    """The other genes of the module, which an analysis should find."""


def _create_generator(seed: int, *keys: str | int) -> np.random.Generator:
    """Return a random generator that depends only on ``seed`` and ``keys``."""
    return np.random.default_rng(derive_seed(seed, *keys))


def simulate(
    *,
    tissues: int = 3,
    silent: int = 1,
    genes: int = 8000,
    samples: int | Sequence[int] = 200,
    bait: int = 20,
    planted: int = 60,
    strength: float = 0.75,
    modules: int = 10,
    confounders: int = 3,
    seed: int = 0,
) -> Simulation:
    """Simulate bulk tissues in which a bait and some planted genes form a co-expressed module.

    Each gene of a module is a weighted sum of the module's latent activity and Gaussian noise.
    Confounders and a baseline level are then added to every gene.

    Parameters
    ----------
    tissues : int, default 3
        Number of tissues.
    silent : int, default 1
        Number of these tissues that lack the module.
    genes : int, default 8000
        Number of genes.
    samples : int or sequence of int, default 200
        Number of samples per tissue. A sequence is repeated as often as needed.
    bait : int, default 20
        Number of module genes that serve as the bait.
    planted : int, default 60
        Number of other module genes.
    strength : float, default 0.75
        Correlation of a module gene with the activity, ± 0.1. Fishing detects 0.75 easily, and
        0.4 is weak.
    modules : int, default 10
        Number of unrelated modules of the same size and strength.
    confounders : int, default 3
        Number of factors that affect every gene, like batch effects.
    seed : int, default 0
        Random seed.

    Returns
    -------
    Simulation
        ``tissues`` maps each name to a DataFrame of log expression, genes × samples. ``bait`` and
        ``planted`` list the genes of the module.

    Raises
    ------
    InputError
        If ``genes`` is too small for the modules, or ``silent`` or ``strength`` is out of range.

    See Also
    --------
    simulate_cells : Simulate single cells.

    Examples
    --------
    >>> data = simulate(tissues=2, genes=1000, samples=30)
    >>> {name: table.shape for name, table in data.tissues.items()}
    {'tissue_1': (1000, 30), 'silent_2': (1000, 30)}
    """
    module_size = bait + planted
    member_count = module_size * (modules + 1)
    if member_count > genes or not 0 <= silent <= tissues or not 0 <= strength <= 0.9:
        raise InputError(
            f"simulate needs genes >= {member_count}, 0 <= silent <= tissues and "
            f"0 <= strength <= 0.9; got {genes=}, {silent=}, {tissues=} and {strength=}."
        )
    gene_names = np.array([f"G{number:0{len(str(genes))}}" for number in range(1, genes + 1)])
    gene_order = _create_generator(seed, "modules").permutation(genes)
    module_indices = gene_order[:member_count].reshape(modules + 1, module_size)

    tables = {}
    for index, sample_count in enumerate(np.resize(samples, tissues)):
        is_active = index < tissues - silent
        name = f"{'tissue' if is_active else 'silent'}_{index + 1:0{len(str(tissues))}}"
        generator = _create_generator(seed, index)
        values = generator.standard_normal((genes, sample_count), np.float32)
        for rows in module_indices if is_active else module_indices[1:]:
            loadings = (strength + generator.uniform(-0.1, 0.1, (module_size, 1))).clip(0, 0.99)
            activity = generator.standard_normal(sample_count)
            values[rows] = loadings * activity + np.sqrt(1 - loadings**2) * values[rows]
        effects = generator.normal(0, 0.5, (genes, confounders)).astype(np.float32)
        values += effects @ generator.standard_normal((confounders, sample_count), np.float32)
        values += generator.uniform(5, 12, (genes, 1)).astype(np.float32)
        sample_names = [f"{name}_S{sample + 1}" for sample in range(sample_count)]
        tables[name] = pd.DataFrame(values, pd.Index(gene_names, name="gene"), sample_names)
    module_genes = gene_names[module_indices[0]].tolist()
    return Simulation(tables, sorted(module_genes[:bait]), sorted(module_genes[bait:]))


class CellSimulation(NamedTuple):
    """The result of `simulate_cells`."""

    cells: Any
    """An AnnData of counts, with ``cell_type`` and ``donor`` in ``obs``."""
    bait: list[str]
    """The genes of the module that serve as the bait."""
    planted: list[str]
    """The other genes of the module, which an analysis should find."""


class CellModel(NamedTuple):
    """The parameters of `simulate_cells`, with methods that generate a large study in blocks."""

    cells: int
    genes: int
    types: int
    donors: int
    strength: float
    donor_effect: float
    seed: int

    def build_gene_names(self) -> np.ndarray:
        """Return a name for each simulated gene: G00001, G00002 and so on."""
        return np.array([f"G{index + 1:05}" for index in range(self.genes)])

    def _draw_baseline(self) -> np.ndarray:
        """Return each gene's baseline log expression, drawn from a normal distribution.

        It is the same on every call. About a fifth of the genes are well detected.
        """
        return _create_generator(self.seed, "levels").normal(0, 2, self.genes)

    def _draw_module_indices(self) -> np.ndarray:
        """Draw well-expressed genes for each co-expressed module, the same on every call.

        Return their indices, shape (modules, genes per module). Module 0 contains the bait.
        """
        member_count = _MODULE_COUNT * _MODULE_SIZE
        candidates = np.argsort(-self._draw_baseline())[self.genes // 100 :]
        candidates = candidates[: max(member_count, self.genes // 8)]
        shuffled = _create_generator(self.seed, "modules").permutation(candidates)
        return shuffled[:member_count].reshape(_MODULE_COUNT, _MODULE_SIZE)

    def select_bait_and_planted(self) -> tuple[list[str], list[str]]:
        """Split the first module's gene names into the bait and the planted genes to be found."""
        module_genes = self.build_gene_names()[self._draw_module_indices()[0]].tolist()
        return sorted(module_genes[:_CELL_BAIT_SIZE]), sorted(module_genes[_CELL_BAIT_SIZE:])

    def generate_blocks(self) -> Iterator[tuple[Any, pd.DataFrame]]:
        """Yield the sparse counts (cells × genes) and annotations of each donor and cell type."""
        from scipy.sparse import csr_array

        baseline, module_indices = self._draw_baseline(), self._draw_module_indices()
        blocks = np.array_split(np.arange(self.cells), self.types * self.donors)
        for block_index, cells in enumerate(blocks):
            donor, cell_type = divmod(block_index, self.types)
            type_generator = _create_generator(self.seed, "type", cell_type)
            donor_generator = _create_generator(self.seed, "donor", donor)
            generator = _create_generator(self.seed, cell_type, donor)
            levels = baseline + type_generator.normal(0, 0.3, self.genes)
            levels += self.donor_effect * donor_generator.normal(0, 0.5, self.genes)
            module_shifts = donor_generator.normal(size=(_MODULE_COUNT, 1))
            levels[module_indices] += self.donor_effect * module_shifts
            depths = generator.lognormal(np.log(self.genes * _DEPTH_PER_GENE), 0.4, len(cells))
            rates = np.outer(depths, np.exp(levels) / np.exp(levels).sum())
            activities = self.strength * generator.standard_normal((len(cells), _MODULE_COUNT, 1))
            rates[:, module_indices] *= np.exp(activities - self.strength**2 / 2)
            counts = csr_array(generator.poisson(rates).astype(np.float32))
            labels = {"cell_type": f"type_{cell_type + 1}", "donor": f"donor_{donor + 1}"}
            yield counts, pd.DataFrame(labels, [f"cell_{index + 1}" for index in cells])


def simulate_cells(
    *,
    cells: int = 2000,
    genes: int = 5000,
    types: int = 2,
    donors: int = 4,
    strength: float = 0.6,
    donor_effect: float = 0.5,
    seed: int = 0,
) -> CellSimulation:
    """Simulate single-cell counts with five co-expressed modules of 50 genes.

    Counts are Poisson, with log-normal library sizes and module activities. Ten genes of the first
    module are the bait. This function needs the package ``anndata``.

    Parameters
    ----------
    cells : int, default 2000
        Number of cells, divided evenly among the cell types and donors.
    genes : int, default 5000
        Number of genes, at least 300.
    types : int, default 2
        Number of cell types.
    donors : int, default 4
        Number of donors.
    strength : float, default 0.6
        Standard deviation of a module's log expression between cells. With 0, there is no
        co-expression to find.
    donor_effect : float, default 0.5
        Standard deviation of a module's log expression between donors. This variation is not
        co-expression between cells.
    seed : int, default 0
        Random seed.

    Returns
    -------
    CellSimulation
        ``cells`` is an AnnData of counts, with ``cell_type`` and ``donor`` in ``obs``. ``bait``
        and ``planted`` list the genes of the first module.

    Raises
    ------
    InputError
        If there are too few genes or cells, or a parameter is negative.

    See Also
    --------
    simulate : Simulate bulk tissues.

    Examples
    --------
    >>> data = simulate_cells(cells=80, genes=500)
    >>> data.cells.shape, len(data.bait), len(data.planted)
    ((80, 500), 10, 40)
    """
    from scipy.sparse import vstack

    if genes < 300 or not 0 < types * donors <= cells or min(types, strength, donor_effect) < 0:
        raise InputError(
            "simulate_cells needs genes >= 300, 0 < types * donors <= cells, and no negative "
            f"parameter; got {genes=}, {types=}, {donors=}, {cells=}, {strength=}, {donor_effect=}."
        )
    anndata = import_optional("anndata", "anndata", "simulate_cells")
    model = CellModel(cells, genes, types, donors, strength, donor_effect, seed)
    counts, labels = zip(*model.generate_blocks(), strict=True)
    var = pd.DataFrame(index=model.build_gene_names())
    return CellSimulation(
        anndata.AnnData(vstack(counts), pd.concat(labels), var), *model.select_bait_and_planted()
    )
