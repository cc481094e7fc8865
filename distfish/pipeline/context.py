"""The validated inputs of one call, and the engine that runs its jobs."""

import functools
import logging
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple, Self

from distfish.atlas.naming import resolve_bait_names, warn_absent_genes
from distfish.atlas.opening import InputListing, apply_atlas_preparation, open_tissues
from distfish.atlas.storage import (
    AtlasSource,
    StorableBuilder,
    fetch_dataset,
    get_atlas_source,
    select_preparation,
)
from distfish.core.errors import InputError
from distfish.core.genes import BaitSet, describe_mismatch, describe_size, format_examples
from distfish.core.limits import MAX_BAIT
from distfish.core.tasks import DatasetBuilder, Plan, TissueInfo
from distfish.core.tissue import ReadResult, Tissue, select_ready
from distfish.engine import Engine, PlanResult, Scheduler, start_engine
from distfish.engine.dataset_cache import DatasetCache
from distfish.engine.fork_guard import delay_forks
from distfish.engine.scheduler import Schedulable
from distfish.options.execution import ExecutionOptions
from distfish.options.preparation import PreparationOptions
from distfish.options.reading import ReadOptions
from distfish.options.study import StudyOptions
from distfish.pipeline.pool import Pool
from distfish.pipeline.progress import show_progress

log = logging.getLogger(__name__)


class FetchJob(NamedTuple):
    """A job without a bait set, whose plan brings arrays of a tissue to the driver."""

    source: Tissue
    plan: Callable[[Any], Plan[Any]]


@dataclass(frozen=True)
class RunContext:
    """The tissues, bait sets and options of one call."""

    tissues: list[ReadResult]
    bait_sets: dict[str, BaitSet]
    options: StudyOptions
    get_engine: Callable[[], Engine]
    """Returns the engine, and starts it on the first call."""
    listing: InputListing
    dataset_cache: DatasetCache | None = None
    """If present, the engine holds datasets between calls."""
    earlier_tissues: Sequence[Tissue] = ()
    """The tissues of a continued run that were read again, only to be pooled."""

    @property
    def ready_tissues(self) -> list[Tissue]:
        """The tissues that can be analysed."""
        return select_ready(self.tissues)

    def check_baits(self) -> None:
        """Raise if no tissue has enough genes of any bait set, and warn of absent genes."""
        check_bait_matches(self.bait_sets, self.ready_tissues, self.options.get_min_match_count)
        warn_absent_genes(self.bait_sets, self.ready_tissues, self.options.gene_names)

    def get_skip_reason(self, info: TissueInfo, bait_set: str) -> str:
        """Return why ``bait_set`` is skipped in the tissue ``info``, or "" if it is not.

        It is skipped if its size is out of range, or too few of its genes are in the tissue's
        dataset.
        """
        bait, min_size = self.bait_sets[bait_set], self.options.get_min_bait_size()
        if not min_size <= len(bait) <= MAX_BAIT:
            return describe_size(bait, min_size)
        indices, missing_genes = info.bait_sets[bait_set]
        min_count = self.options.get_min_match_count(len(bait))
        if len(indices) >= min_count:
            return ""
        reasons = format_examples(
            [f"{gene}: {reason}" for gene, reason in missing_genes.items()], 10
        )
        return (
            f"Only {len(indices)} genes of the bait {bait_set!r} can be used in {info.tissue}, "
            f"and {min_count} {'is' if min_count == 1 else 'are'} needed. Lost: {reasons}."
        )

    def schedule_jobs(
        self, jobs: Sequence[Schedulable], builder: DatasetBuilder | None
    ) -> Generator[PlanResult]:
        """Run ``jobs`` on the datasets that ``builder`` makes, and yield results as they finish.

        Start the engine if necessary, and show a progress bar. With a ``dataset_cache``, the engine
        keeps the most recently used datasets afterwards.
        """
        if not jobs:
            return
        engine, cache = self.get_engine(), self.dataset_cache
        with show_progress(len(jobs), self.options.progress) as report_progress:
            scheduler = Scheduler(
                engine, builder, self.bait_sets, report_progress, cache is not None
            )
            try:
                yield from scheduler.run(jobs)
            finally:
                for source in dict.fromkeys(job.source for job in jobs):
                    if cache and source and builder:
                        group = Pool if isinstance(source, Pool) else source.name
                        cache.record_use(engine, group, source.name, builder)

    def with_atlas_filled(self) -> Self:
        """Return a copy of this context whose atlas tissues load their stored, prepared values.

        Values that writable atlases lack for these options are first computed and stored. An error
        there is only logged, as the jobs that need the tissue will fail too.
        """
        options = self.options.select_group(PreparationOptions)
        for name, error in self.fill_atlas().items():
            log.debug("Preparing %s", name, exc_info=error)
        tissues = [
            select_preparation(tissue, options) if isinstance(tissue, Tissue) else tissue
            for tissue in self.tissues
        ]
        earlier_tissues = [select_preparation(tissue, options) for tissue in self.earlier_tissues]
        return replace(self, tissues=tissues, earlier_tissues=earlier_tissues)

    def fill_atlas(self) -> dict[str, BaseException]:
        """Prepare each tissue whose writable atlas lacks it for these options, and store it there.

        Return the errors of failed preparations by tissue name, without raising them.
        """
        options = self.options.select_group(PreparationOptions)
        jobs = [
            FetchJob(tissue, fetch_dataset)
            for tissue in self.ready_tissues
            if isinstance(tissue.source, AtlasSource)
            and tissue.source.atlas.writable
            and tissue.source.preparation is None
            and not tissue.source.is_prepared(options)
        ]
        context = replace(self, bait_sets={}, dataset_cache=None)
        errors = {}
        with closing(context.schedule_jobs(jobs, StorableBuilder(options))) as results:
            for job, _, output, error in results:
                if error is None:
                    get_atlas_source(job.source).store_prepared(options, *output)
                else:
                    errors[job.source.name] = error
        return errors


@contextmanager
def open_validated_context(
    matrix: Any, bait_sets: dict[str, BaitSet], settings: StudyOptions, engine: str = "threads"
) -> Iterator[RunContext]:
    """Read the tissues of ``matrix``, and yield the context for running ``bait_sets`` on them.

    Raise ``InputError`` if no bait set has a valid size, or enough genes in any tissue. ``engine``
    is "threads" or "ray", and applies unless ``settings`` choose one.
    """
    check_bait_sizes(bait_sets, settings.get_min_bait_size())
    with open_context(matrix, bait_sets, settings, engine) as context:
        context.check_baits()
        yield context


@contextmanager
def open_context(
    matrix: Any, bait_sets: dict[str, BaitSet], settings: StudyOptions, engine: str
) -> Iterator[RunContext]:
    """Read the tissues of ``matrix``, and yield the context for running ``bait_sets`` on them.

    ``engine`` ("threads" or "ray") applies unless ``settings`` choose one; it starts on first use
    and stops on exit. The bait genes show whether the matrix has genes in rows or in columns.
    """
    options = settings.select_group_with_fields_set(ReadOptions)
    listing = InputListing.from_matrix(matrix, options)
    settings = apply_atlas_preparation(settings, listing.atlases)
    gene_names = {spelling for bait in bait_sets.values() for spelling in bait.spellings}
    with ExitStack() as stack:
        with delay_forks():
            tissues = stack.enter_context(open_tissues(listing, options, gene_names))
        get_engine = functools.cache(
            lambda: stack.enter_context(
                start_engine(settings.select_group(ExecutionOptions), engine)
            )
        )
        bait_sets = resolve_bait_names(bait_sets, tissues, options.gene_names)
        yield RunContext(tissues, bait_sets, settings, get_engine, listing)


def check_bait_sizes(bait_sets: Mapping[str, BaitSet], min_size: int) -> None:
    """Raise ``InputError`` if no bait set has a valid size. Otherwise the others are skipped."""
    if not any(min_size <= len(bait) <= MAX_BAIT for bait in bait_sets.values()):
        raise InputError(describe_size(next(iter(bait_sets.values())), min_size))


def check_bait_matches(
    bait_sets: Mapping[str, BaitSet], tissues: list[Tissue], get_min_count: Callable[[int], int]
) -> None:
    """Raise ``InputError`` unless a tissue has ``get_min_count(len(bait))`` genes of some bait."""
    for tissue, bait in product(tissues, bait_sets.values()):
        if len(tissue.index.match_bait(bait).rows) >= get_min_count(len(bait)):
            return
    bait = next(iter(bait_sets.values()))
    min_count = get_min_count(len(bait))
    subject = "No bait gene was" if min_count == 1 else f"Fewer than {min_count} bait genes were"
    raise InputError(f"{subject} found. {describe_mismatch(bait, tissues[0].genes)}")
