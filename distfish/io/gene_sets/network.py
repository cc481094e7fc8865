"""Read edge lists in chunks, as a HumanBase network has hundreds of millions of edges."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from distfish.core.errors import InputError
from distfish.core.genes import normalize_gene_name
from distfish.io.matrices.identifiers import read_id_map
from distfish.io.tabular import is_numeric
from distfish.system.files import is_path, open_text, translate_errors

_MAX_CHUNK_EDGES = 2_000_000


class EdgeList:
    """The file at ``uri``, with two gene ids and a weight on each line.

    The third of four columns is ignored. ``id_map`` is a table that maps the ids to symbols.
    """

    def __init__(self, uri: Any, id_map: Any = None) -> None:
        """Record the path or URI of an edge list, without reading it yet.

        ``id_map``, an optional table that maps its gene ids to symbols, is read now.
        """
        if not is_path(uri):
            raise InputError(f"--network must be a path or URI; got a {type(uri).__name__}.")
        self._uri = uri
        self._symbols = {} if id_map is None else read_id_map(id_map)
        self._digest = hashlib.blake2b(digest_size=16)

    @property
    def fingerprint(self) -> str:
        """The hash of the edges that have been read so far."""
        return self._digest.hexdigest()

    def __iter__(self) -> Iterator[pd.DataFrame]:
        """Yield chunks of edges, with the categoricals ``first`` and ``second``, and ``weight``."""
        with translate_errors(self._uri):
            with open_text(self._uri) as file:
                cells = file.readline().rstrip().split("\t")
            if len(cells) not in (3, 4):
                raise InputError(
                    f"its first line has {len(cells)} columns. An edge is two ids and a weight, "
                    "separated by tabs."
                )
            ignored_columns = ["known"] if len(cells) == 4 else []
            with open_text(self._uri) as file:
                for chunk in pd.read_csv(
                    file,
                    sep="\t",
                    header=None if is_numeric(cells[-1]) else 0,
                    names=["first", "second", *ignored_columns, "weight"],
                    usecols=["first", "second", "weight"],
                    dtype={"first": object, "second": object, "weight": np.float64},
                    na_filter=False,
                    chunksize=_MAX_CHUNK_EDGES,
                ):
                    yield self._prepare_chunk(chunk)

    def _prepare_chunk(self, chunk: pd.DataFrame) -> pd.DataFrame:
        """Convert the gene ids of the edges ``chunk`` to categoricals in place, and return it.

        Map ids to symbols if there is an id map, and add the chunk to ``fingerprint``. Raise
        ``InputError`` if a weight is negative or not finite.
        """
        invalid_edges = chunk[~chunk["weight"].between(0, np.inf, inclusive="left")]
        if len(invalid_edges):
            example = invalid_edges.iloc[0].tolist()
            raise InputError(f"weights must be finite and not negative; got {example}.")
        for column in ("first", "second"):  # With dtype="category", ids would be parsed as numbers.
            codes, nodes = pd.factorize(chunk[column])
            if self._symbols:
                symbols = nodes.map(lambda node: self._symbols.get(normalize_gene_name(node), node))
                symbol_codes, nodes = pd.factorize(symbols)
                codes = symbol_codes[codes]
            chunk[column] = pd.Categorical.from_codes(codes, nodes)
        self._digest.update(pd.util.hash_pandas_object(chunk, index=False).to_numpy().tobytes())
        return chunk
