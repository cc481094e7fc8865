"""``distfish.Session``: tissues that stay prepared between analyses, for notebooks."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from types import MethodType
from typing import Any, Self

import pandas as pd
import xarray as xr

from distfish.analyses.annotation.options import AnnotateCallOptions
from distfish.analyses.comparison.options import CompareCallOptions
from distfish.analyses.evaluation.options import EvaluateCallOptions
from distfish.analyses.fishing.options import FishCallOptions, ProbeCallOptions, SessionOptions
from distfish.analyses.ranking.options import RankCallOptions
from distfish.analyses.recommender.options import RecommendCallOptions
from distfish.analyses.registry import REGISTRY
from distfish.api.signatures import (
    document_options,
    insert_parameter_sections,
    type_bait_method,
    type_constructor,
    type_genes_method,
)
from distfish.atlas.activity import build_activity_table, build_cell_table
from distfish.atlas.cache import move_to_atlas
from distfish.atlas.naming import resolve_bait_names, warn_absent_genes
from distfish.atlas.opening import skip_small_tissues
from distfish.atlas.storage import Atlas, AtlasSource
from distfish.core.errors import InputError
from distfish.core.genes import BaitSet, format_examples
from distfish.core.limits import MIN_SAMPLES
from distfish.core.tissue import Tissue, select_ready
from distfish.engine.dataset_cache import DatasetCache
from distfish.io.gene_sets.baits import CHOLESTEROL, read_baits
from distfish.options.inputs import Genes, Matrix
from distfish.options.preparation import PreparationOptions
from distfish.options.reading import ReadOptions
from distfish.options.study import StudyOptions
from distfish.pipeline.context import RunContext, check_bait_matches, check_bait_sizes, open_context
from distfish.pipeline.run import open_output_directory, run_analysis
from distfish.results import Results
from distfish.results.formatting import format_count
from distfish.store.directory import StorageDirectory
from distfish.system.signals import exit_on_termination_signal
from distfish.system.temporary import create_temporary_directory


class Session:
    """Read and prepare tissues once, and run any number of analyses on them.

    Each analysis is a method that takes the bait and the options of that analysis. The options for
    reading, preparation and execution are fixed for the session, and the fishing options are
    defaults for every analysis that has them. The matrix is read on first use.

    Results stay in memory unless ``out`` is passed. Tasks run on threads, unless ``engine="ray"``
    or Ray is already running. Calls from several threads run one at a time. Use the session as a
    context manager, or call `close`.

    Raises
    ------
    InputError
        If an option is unknown or invalid.

    See Also
    --------
    prepare : Store prepared tissues on disk, for later sessions and commands.

    Examples
    --------
    >>> import distfish
    >>> data = distfish.simulate(tissues=1, silent=0, genes=2000, modules=2)
    >>> with distfish.Session(data.tissues, rounds=20) as session:
    ...     ranked = session.rank(data.bait)
    ...     fished = session.fish(data.planted[:10], cutoff=0.9)
    ...     print(session)
    <Session: 1 tissue ('tissue_1'); options: rounds>
    >>> fished.tissues["status"].tolist()
    ['fished']
    """

    @type_constructor(SessionOptions)
    def __init__(self, matrix: Matrix, **options: Any) -> None:
        self._matrix, self._options = matrix, options
        self._settings = SessionOptions.parse(options)
        self._exit_stack = ExitStack()
        self._context: RunContext | None = None
        self._lock = threading.RLock()
        """Serializes calls, since an engine runs one schedule at a time."""

    @type_bait_method(FishCallOptions)
    def fish(self, bait: Genes, **options: Any) -> Results:
        """Find genes that are co-expressed with the bait, using GeneFishing.

        Returns
        -------
        Results
            The tables of `distfish.fish`, such as ``discoveries`` and ``cfr``.

        See Also
        --------
        distfish.fish : The method, its exceptions and an example.
        """
        return self._run_registered_analysis("fish", bait=bait, **options)

    @type_bait_method(FishCallOptions)
    def sweep(self, bait: Genes, **options: Any) -> Results:
        """Run GeneFishing for many bait sets. In a session, this is the same as `fish`.

        Returns
        -------
        Results
            The tables of `distfish.sweep`, such as ``discoveries`` and ``overview``.

        See Also
        --------
        distfish.sweep : The method, its exceptions and an example.
        """
        return self._run_registered_analysis("sweep", bait=bait, **options)

    @type_bait_method(ProbeCallOptions)
    def probe(self, bait: Genes, **options: Any) -> Results:
        """Test whether the bait, or a subset of it, is co-expressed enough for fishing.

        Returns
        -------
        Results
            The tables of `distfish.probe`, such as ``tissues`` and ``subsets``.

        See Also
        --------
        distfish.probe : The method, its exceptions and an example.
        """
        return self._run_registered_analysis("probe", bait=bait, **options)

    @type_bait_method(RecommendCallOptions)
    def recommend(self, bait: Genes, **options: Any) -> Results:
        """Rank genes with the Gene Recommender, in the samples where the bait is co-regulated.

        Returns
        -------
        Results
            The tables of `distfish.recommend`, such as ``ranking`` and ``experiments``.

        See Also
        --------
        distfish.recommend : The method, its exceptions and an example.
        """
        return self._run_registered_analysis("recommend", bait=bait, **options)

    @type_bait_method(RankCallOptions)
    def rank(self, bait: Genes, **options: Any) -> Results:
        """Rank all genes by their co-expression with the bait, across tissues.

        Returns
        -------
        Results
            The tables of `distfish.rank`, such as ``ranking`` and ``bait_sets``.

        See Also
        --------
        distfish.rank : The method, its exceptions and an example.
        """
        return self._run_registered_analysis("rank", bait=bait, **options)

    @type_bait_method(EvaluateCallOptions)
    def evaluate(self, bait: Genes | None = None, **options: Any) -> Results:
        """Measure how well ranking methods recover held-out members of gene sets.

        Returns
        -------
        Results
            The tables of `distfish.evaluate`, such as ``methods`` and ``recovery``.

        See Also
        --------
        distfish.evaluate : The method, its exceptions and an example.
        """
        return self._run_registered_analysis("evaluate", bait=bait, **options)

    @type_bait_method(CompareCallOptions)
    def compare(self, bait: Genes, **options: Any) -> Results:
        """Test for differences in co-expression with the bait between tissues or conditions.

        Returns
        -------
        Results
            The tables of `distfish.compare`, such as ``differences`` and ``contrasts``.

        See Also
        --------
        distfish.compare : The method, its exceptions and an example.
        """
        return self._run_registered_analysis("compare", bait=bait, **options)

    @type_genes_method(AnnotateCallOptions)
    def annotate(self, genes: Genes, **options: Any) -> Results:
        """Rank gene sets by their co-expression with each given gene.

        Returns
        -------
        Results
            The tables of `distfish.annotate`, such as ``annotations`` and ``evidence``.

        See Also
        --------
        distfish.annotate : The method, its exceptions and an example.
        """
        return self._run_registered_analysis("annotate", genes=genes, **options)

    @property
    def tissues(self) -> list[str]:
        """The names of the tissues that have at least ``min_samples`` samples."""
        return self._list_tissue_names(self._get_context())

    def prepared(self, tissue: str) -> xr.DataArray:
        """Return the residual expression of a tissue, after preparation.

        Parameters
        ----------
        tissue : str
            The name of the tissue.

        Returns
        -------
        xarray.DataArray
            Read-only residuals, ``gene`` × ``sample``. The attributes describe the preparation.

        Raises
        ------
        InputError
            If the session has no such tissue.
        """
        context = self._get_context()
        tissues = {candidate.name: candidate for candidate in context.ready_tissues}
        if tissue not in tissues:
            raise InputError(
                f"There is no tissue {tissue!r}; choose from {format_examples(tissues, 60)}."
            )
        dataset = (
            tissues[tissue]
            .load_expression()
            .get_prepared(context.options.select_group(PreparationOptions))
        )
        attributes = {name: value for name, value in dataset.attrs.items() if name != "dropped"}
        return dataset["residuals"].assign_attrs(attributes).rename(tissue)

    def activity(self, bait: Genes) -> pd.DataFrame:
        """Return the activity of the bait, a score of its expression, in every sample.

        Parameters
        ----------
        bait : str, path-like, iterable, DataFrame or mapping
            One or more bait sets, in any form that `fish` accepts.

        Returns
        -------
        pandas.DataFrame
            One row per ``bait_set``, ``tissue`` and ``sample``. ``activity`` retains differences
            between conditions, so compare this column with a phenotype. ``adjusted_activity`` is
            the score that fishing uses, without hidden factors or, in single cells, differences
            between samples.

        Raises
        ------
        InputError
            If the bait cannot be read, or too few of its genes are in the matrix.
        """
        baits = read_baits(bait)
        context = self._get_context(baits)
        baits = resolve_bait_names(baits, context.ready_tissues, self._settings.gene_names)
        check_bait_matches(baits, context.ready_tissues, self._settings.get_min_match_count)
        warn_absent_genes(baits, context.ready_tissues, self._settings.gene_names)
        options, names = context.options.select_group(PreparationOptions), self.tissues
        tissues = [tissue for tissue in context.ready_tissues if tissue.name in names]
        datasets = {
            tissue.name: tissue.load_expression().get_prepared(options) for tissue in tissues
        }
        return build_activity_table(datasets, baits)

    def cells(self) -> pd.DataFrame:
        """Return the assignment of single cells to tissues and metacells.

        Returns
        -------
        pandas.DataFrame
            One row per ``cell``, with its ``tissue`` (cell type) and its ``sample``: the cell
            itself, or the metacell that contains it.
        """
        return build_cell_table(self._get_context().ready_tissues)

    def close(self) -> None:
        """Free the tissues, and stop Ray if this session started it."""
        with self._lock:
            self._context = None
            self._exit_stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        context = self._context  # Not `_get_context`, which would read the matrix.
        if context is None:
            is_path = isinstance(self._matrix, str | os.PathLike)
            state = f"{self._matrix if is_path else type(self._matrix).__name__} (not loaded)"
        else:
            names = self._list_tissue_names(context)
            state = f"{format_count(len(names), 'tissue')} ({format_examples(names)})"
        return f"<Session: {state}; options: {', '.join(self._options) or 'defaults'}>"

    def __getattr__(self, name: str) -> Callable[..., Results]:
        """Create a bound method for a registered analysis ``name`` that the class does not define.

        Raise ``AttributeError`` if no analysis has that name.
        """
        if name not in REGISTRY:
            raise AttributeError(f"'Session' object has no attribute {name!r}")

        def run(self: Session, bait: Genes | None = None, **options: Any) -> Results:
            """Run the analysis ``name`` on the session's tissues. This docstring is replaced."""
            return self._run_registered_analysis(name, bait, **options)

        run.__name__, run.__doc__ = name, REGISTRY[name].options.__doc__
        return MethodType(document_options(REGISTRY[name].options, run), self)

    def _list_tissue_names(self, context: RunContext) -> list[str]:
        """Return the names of the tissues of ``context`` that have enough samples."""
        tissues = skip_small_tissues(context.tissues, self._settings.min_samples)
        return [tissue.name for tissue in select_ready(tissues)]

    def _run_registered_analysis(
        self, name: str, /, bait: Genes | None = None, **options: Any
    ) -> Results:
        """Run the analysis ``name`` on the session's tissues, one call at a time.

        ``options`` override the session's defaults. Raise ``InputError`` if they include an option
        for reading, preparation or execution, because those are fixed for the session.
        """
        entry = REGISTRY[name]
        fixed_names = options.keys() & StudyOptions.model_fields.keys()
        if fixed_names:
            raise InputError(
                f"Give {min(fixed_names)} when the session is made: it applies to all calls."
            )
        if bait is not None:
            options["bait"] = bait
        defaults = {k: v for k, v in self._options.items() if k in entry.options.model_fields}
        settings = entry.options.parse(defaults | options)
        directory = open_output_directory(getattr(settings, "out", None))
        baits = entry.analysis.read_bait_sets(settings)
        check_bait_sizes(baits, settings.get_min_bait_size())
        # A session that was opened in another thread could not install the signal handlers.
        with self._lock, exit_on_termination_signal():
            context = self._get_context(baits)
            preparation = context.options.select_group(PreparationOptions)
            context = replace(
                context,
                tissues=skip_small_tissues(context.tissues, settings.min_samples),
                bait_sets=resolve_bait_names(
                    baits, context.ready_tissues, self._settings.gene_names
                ),
                options=settings.model_copy(update=dict(preparation)),
            )
            context.check_baits()
            return run_analysis(entry.analysis, context, directory)

    def _get_context(self, baits: dict[str, BaitSet] | None = None) -> RunContext:
        """Return the session's tissues and engine. The first call reads and prepares the matrix.

        That call looks for the genes of ``baits``, by default the cholesterol genes, to detect
        whether genes are in rows or in columns.
        """
        with self._lock:
            if self._context is None:
                with ExitStack() as stack:
                    self._context = self._load_tissues(baits or {"": CHOLESTEROL}, stack)
                    self._exit_stack = stack.pop_all()
            return self._context

    def _load_tissues(self, baits: dict[str, BaitSet], stack: ExitStack) -> RunContext:
        """Read and prepare the matrix, and return a context with its tissues and the engine.

        Tissues that are not yet in an atlas are stored in a temporary one. ``baits`` serve to
        detect whether genes are in rows or in columns, and ``stack`` receives the resources to
        release.
        """
        is_ray_running = "ray" in sys.modules and sys.modules["ray"].is_initialized()
        engine = "ray" if is_ray_running else "threads"
        settings = self._settings.model_copy(update={"min_samples": MIN_SAMPLES})
        temporary_path = stack.enter_context(create_temporary_directory())
        directory = StorageDirectory(os.path.join(temporary_path, "atlas"))
        directory.is_persistent = False
        atlas = Atlas(directory, writable=True)
        context = stack.enter_context(open_context(self._matrix, baits, settings, engine))
        tissues = list(context.tissues)
        for index, tissue in enumerate(tissues):
            if isinstance(tissue, Tissue) and not isinstance(tissue.source, AtlasSource):
                tissues[index] = move_to_atlas(atlas, tissue, settings.select_group(ReadOptions))
        context = replace(context, tissues=tissues).with_atlas_filled()
        return replace(context, dataset_cache=DatasetCache())


Session.__doc__ = insert_parameter_sections(Session.__doc__ or "", Session.__init__, SessionOptions)
