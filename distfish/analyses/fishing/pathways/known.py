"""Classification of discoveries as known or new, against the gene sets of `--known`."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import NamedTuple

import pandas as pd

from distfish.analyses.fishing.pathways.overview import read_pool_and_tissue_discoveries
from distfish.core.errors import InputError
from distfish.core.genes import (
    BaitSet,
    classify_gene_ids,
    format_examples,
    get_gene_names,
    normalize_gene_name,
    split_gene_name,
)
from distfish.core.schemas import STATUS, TableReader

SAME_NAME, ONLY_SET, OVERLAP = "own set", "only set", "overlap"
"""The rules that match a known set to a bait set, as stored in the column `judged_by`."""
MIN_OVERLAP = 3
MIN_BAIT_FRACTION = 0.25
MIN_OTHER_GENES = 5
"""A set with fewer genes besides the bait's would classify nearly every discovery as new."""
MAX_SET_SIZE = 500
MAX_P_VALUE = 0.01
"""For the overlap of a set with the bait, after Bonferroni's correction for the number of sets."""


class SetMatch(NamedTuple):
    """The known set against which the discoveries of one bait set are classified."""

    name: str
    rule: str
    """`SAME_NAME`, `ONLY_SET` or `OVERLAP`."""


class KnownSets:
    """An index from gene names to the known gene sets that contain them."""

    def __init__(self, sets: Mapping[str, BaitSet]) -> None:
        """Index the gene `sets` by the normalised form of every name of each of their genes."""
        self._names = {name.casefold(): name for name in sets}
        self._sizes = {name: len(genes) for name, genes in sets.items()}
        self.sets_by_gene: dict[str, set[str]] = {}
        """The names of the sets that contain a gene, by its normalized name."""
        for name, genes in sets.items():
            for spelling in genes.spellings:
                self.sets_by_gene.setdefault(normalize_gene_name(spelling), set()).add(name)

    def find_sets(self, *spellings: object) -> list[str]:
        """Return the sorted names of the known sets that contain one gene.

        `spellings` are its alternative names, such as id and symbol. Non-strings are ignored.
        """
        names = [name for name in spellings if isinstance(name, str)]
        keys = {
            normalize_gene_name(part) for name in names for part in (name, *split_gene_name(name))
        }
        return sorted({name for key in keys for name in self.sets_by_gene.get(key, ())})

    def check_gene_ids(self, genes_by_tissue: Mapping[str, pd.DataFrame]) -> None:
        """Raise `InputError` if a tissue has no known gene in its column `gene` or `symbol`.

        With ids of another kind, every discovery would be classified as new.
        """
        for tissue, genes in genes_by_tissue.items():
            rows = genes.filter(["gene", "symbol"]).itertuples(index=False)
            if not any(self.find_sets(*row) for row in rows):
                raise InputError(
                    f"No gene of --known is in {tissue}. It has "
                    f"{classify_gene_ids(self.sets_by_gene)} "
                    f"({format_examples(self.sets_by_gene)}), and the matrix has "
                    f"{classify_gene_ids(genes['gene'])} ({format_examples(genes['gene'])}). Give "
                    "the gene sets in the matrix's ids, or give --gene-names or --id-map."
                )

    def match_bait(
        self, bait_set: str, genes: Iterable[tuple[object, ...]], gene_count: int
    ) -> SetMatch | None:
        """Return the known set that represents `bait_set`, or None if no set does.

        That is the set of the same name, or else the only set, or else the set with the most
        significant overlap. `genes` has the spellings of each bait gene, and `gene_count` is the
        number of measured genes.
        """
        from scipy.stats import hypergeom  # SciPy is slow to import.

        if bait_set.casefold() in self._names:
            return SetMatch(self._names[bait_set.casefold()], SAME_NAME)
        if len(self._sizes) == 1:
            return SetMatch(next(iter(self._sizes)), ONLY_SET)
        memberships = [self.find_sets(*spellings) for spellings in genes]
        overlaps = Counter(chain.from_iterable(memberships))
        min_overlap = max(MIN_OVERLAP, MIN_BAIT_FRACTION * len(memberships))
        names = [
            name
            for name, count in sorted(overlaps.items())
            if count >= min_overlap and count + MIN_OTHER_GENES <= self._sizes[name] <= MAX_SET_SIZE
        ]
        if not names:
            return None
        log_p_values = hypergeom.logsf(
            [overlaps[name] - 1 for name in names],
            max(gene_count, len(memberships), *self._sizes.values()),
            [self._sizes[name] for name in names],
            len(memberships),
        )
        if log_p_values.min() > math.log(MAX_P_VALUE / len(self._sizes)):
            return None
        return SetMatch(names[log_p_values.argmin()], OVERLAP)

    def mark_genes(self, genes: pd.DataFrame, matches: Mapping[str, SetMatch]) -> pd.DataFrame:
        """Return the rows of `genes` whose `bait_set` is in `matches`, classified as known or new.

        `matches` gives the known gene set that represents each bait set. The column `known` is True
        for a member of that set, `matched_set` and `judged_by` name the set and the rule that chose
        it, and `known_in` lists all sets with the gene.
        """
        genes = genes[genes["bait_set"].isin(list(matches))]
        row_sets = list(map(self.find_sets, genes["gene"], genes["symbol"], strict=True))
        row_matches = [matches[bait_set] for bait_set in genes["bait_set"]]
        is_known = [match.name in sets for match, sets in zip(row_matches, row_sets, strict=True)]
        return genes.assign(
            known=pd.Series(is_known, genes.index, bool),
            matched_set=[match.name for match in row_matches],
            judged_by=[match.rule for match in row_matches],
            known_in=[", ".join(sets) for sets in row_sets],
        )


def mark_discoveries(reader: TableReader, known_sets: KnownSets) -> pd.DataFrame:
    """Return the table `known`: the run's discoveries, each labelled as already known or new.

    Each bait set is matched to one of `known_sets`, once for all tissues, and a discovery is known
    if it is in that set. The discoveries of bait sets without a match are omitted.
    """
    genes = read_pool_and_tissue_discoveries(reader)
    gene_count = int(reader.read(STATUS, columns=["genes"])["genes"].max())
    tables = [name for name in ("pooled_bait", "bait") if name in reader.tables]
    bait_genes = pd.concat(reader.read(name, columns=["gene", "symbol"]) for name in tables)
    # Cohorts can spell one gene differently, so count it once.
    bait_genes = bait_genes.assign(name=get_gene_names(bait_genes))
    bait_genes = bait_genes.drop_duplicates(["bait_set", "name"])
    bait_genes = bait_genes[bait_genes["bait_set"].isin(genes["bait_set"])]
    matches = {}
    for bait_set, rows in bait_genes.groupby("bait_set"):
        spellings = zip(rows["gene"], rows["symbol"], strict=True)
        match = known_sets.match_bait(str(bait_set), spellings, gene_count)
        if match:
            matches[str(bait_set)] = match
    return known_sets.mark_genes(genes, matches)
