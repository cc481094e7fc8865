"""The JSON payloads of a report: `run`, `genes`, and `set-N` and `lists-N` for each bait set."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any

import pandas as pd

from distfish.core.schemas import OVERALL, STATUS
from distfish.reporting import caveats, evidence, overview, pictures, tissues
from distfish.reporting.blocks import DIGIT_COUNT, Block, build_section, build_table, build_text
from distfish.reporting.caching import add_read_cache
from distfish.reporting.genes import GeneAxis
from distfish.reporting.recommender import build_recommender_tables
from distfish.reporting.scores import GeneList, GeneListLoader
from distfish.reporting.top_genes import build_top_gene_heat_maps
from distfish.results import Results
from distfish.results.formatting import format_list
from distfish.results.methods import format_methods_and_citations
from distfish.results.outcomes import expand_flags, explain_missing_results
from distfish.results.presenters import Section

_MAX_LISTED_TISSUES = 60


def build_payloads(results: Results) -> Iterator[tuple[str, Any]]:
    """Yield the name and JSON value of each payload of the report of `results`.

    The gene lists of only one bait set are in memory at a time.
    """
    reader = add_read_cache(results.source)
    results = Results(reader)
    gene_axis = GeneAxis()
    loader = GeneListLoader(results, gene_axis)
    terms = tomllib.loads(resources.read_text(__package__, "terms.toml"))
    run: dict[str, Any] = {
        "title": f"distfish: {results.presenter.title}",
        "terms": terms["all"] | terms.get(reader.manifest["command"], {}),
        "sources": [source._asdict() for source in loader.columns_by_source],
        "overall": None if OVERALL in reader.manifest["tissues"] else OVERALL,
        "sets": [],
        "answer": [build_text("No tissue is finished yet.", style="warning")],
        "strongest": [],
        "command": reader.manifest["command"],
        "primer": caveats.build_term_definitions(reader),
        "overview": [],
        "methods": _build_methods(results),
    }
    if STATUS in reader.tables:
        status = results.presenter.rank_pairs()
        summaries, views = [], {}
        for index, (bait_set, rows) in enumerate(status.groupby("bait_set", sort=False)):
            gene_lists = loader.load_lists(bait_set, rows["tissue"])
            summaries += overview.summarize_lists(reader, bait_set, gene_lists)
            views[bait_set] = _build_bait_set_view(results, bait_set, rows, gene_lists, gene_axis)
            yield f"lists-{index}", loader.encode_lists(gene_lists)
        run["sets"] = list(views)
        # The summary comes after the lists, because loading them caches the discoveries it reads.
        sections = _group_sections(results.presenter.build_summary(status, run["sets"]))
        for index, (bait_set, view) in enumerate(views.items()):
            view["answer"][:0] = _build_paragraphs(sections[bait_set])
            tables = _build_tables(sections[bait_set]) + view.pop("evidence")
            view["more"] += build_section("The evidence", tables)
            view["more"] += pictures.draw_bait_set_pictures(results, bait_set, index)
            yield f"set-{index}", view
        run["single"] = len(reader.manifest["bait_sets"]) == 1
        run["answer"] = _build_incomplete_warning(reader.manifest, status)
        run["answer"] += _build_paragraphs(sections[None])
        run["strongest"] = [block["text"] for block in _build_paragraphs(sections[run["sets"][0]])]
        run["overview"] = _build_tables(sections[None])
        run["overview"] += pictures.draw_pictures(results, pictures.RUN_PLOTS)
        if not run["single"]:
            run["overview"] += overview.build_overview(reader, status, summaries)
    yield "genes", gene_axis.build_payload(reader)
    yield "run", run


def _group_sections(sections: Sequence[Section]) -> dict[str | None, list[Section]]:
    """Return the summary's `sections` by bait set, with those on the whole run under None.

    A table with a row for each bait set and tissue is split by bait set. Other tables of genes or
    of bait sets are omitted, because the report has more complete ones.
    """
    groups = defaultdict(list)
    for section in sections:
        if section.rows is None or not {"gene", "bait_set"} & {*section.rows}:
            groups[section.bait].append(section)
        elif "gene" not in section.rows and "tissue" in section.rows:
            for bait_set, rows in section.rows.groupby("bait_set"):
                groups[bait_set].append(section._replace(rows=rows.drop(columns="bait_set")))
    return groups


def _build_paragraphs(sections: Sequence[Section]) -> list[Block]:
    """Return a paragraph for each of `sections` that is not a table. The first is emphasised."""
    texts = [expand_flags(each.statement or each.text) for each in sections if each.rows is None]
    return [build_text(text, style="" if index else "lead") for index, text in enumerate(texts)]


def _build_tables(sections: Sequence[Section]) -> list[Block]:
    """Return a table block for each of `sections` that has rows."""
    blocks = []
    for section in sections:
        if section.rows is not None:
            blocks += build_table(section.text.removesuffix("."), section.rows, note=section.note)
    return blocks


def _build_bait_set_view(
    results: Results, bait_set: str, status: pd.DataFrame, lists: list[GeneList], axis: GeneAxis
) -> dict[str, Any]:
    """Return the JSON of the report's view of `bait_set`, without the summary and the SVG plots.

    It has the caveats, heat maps, enrichment, evidence and a view of each tissue. `status` has the
    bait set's rows of `Presenter.rank_pairs`, and `lists` has its gene lists. New genes are
    appended to `axis`. The caller moves the blocks under the key "evidence" to a section of "more".
    """
    reader = results.source
    genes = evidence.read_bait_genes(reader, bait_set)
    hit_lists = build_recommender_tables(reader, bait_set)
    tissue_views = tissues.build_tissue_views(reader, bait_set, status, lists)
    for view in tissue_views:
        view["hits"] = hit_lists.get(view["name"], [])
    has_members = len(genes) > 0 or "annotations" in reader.tables
    return {
        "answer": list(map(build_text, explain_missing_results(status, _MAX_LISTED_TISSUES))),
        "hits": tissue_views[0]["hits"],
        "trust": build_section("Single cells", caveats.build_single_cell_notes(status))
        + build_section("How far to trust it", caveats.build_caveats(reader, status, lists)),
        "more": build_top_gene_heat_maps(reader, bait_set, lists)
        + tissues.build_tissue_section(status, bool(results.presenter.sort_columns))
        + build_section("What kind of genes", evidence.build_enrichment(reader, bait_set)),
        "evidence": evidence.build_evidence(reader, bait_set, genes, axis),
        "tissues": tissue_views,
        "unscored": evidence.list_unscored_genes(reader, bait_set, genes, axis),
        # If no table lists the bait genes, only their input names are known.
        "members": [] if has_members else reader.manifest["bait_sets"][bait_set],
    }


def _build_incomplete_warning(manifest: dict[str, Any], status: pd.DataFrame) -> list[Block]:
    """Return a paragraph that counts the finished pairs of `status`, unless the run is complete."""
    if manifest["complete"]:
        return []
    failed_count = (status["status"] == "failed").sum()
    pending_sets = sorted(manifest["bait_sets"].keys() - set(status["bait_set"]))
    text = (
        f"This run is not complete: {len(status) - failed_count:,} of "
        f"{len(manifest['bait_sets']) * len(manifest['tissues']):,} pairs of bait set and tissue "
        f"are finished, and {failed_count:,} failed. Results over all tissues may be missing. The "
        "same command continues it."
    )
    if pending_sets:
        text += f" There is nothing yet for {format_list(pending_sets)}."
    return [build_text(text, style="warning")]


def _build_methods(results: Results) -> list[Block]:
    """Return the methods paragraph, the citations, and a table of parameters and versions."""
    versions = {f"{name} version": version for name, version in results.run["versions"].items()}
    settings = results.run["parameters"] | versions
    rows = pd.DataFrame({"name": list(settings), "value": map(str, settings.values())})
    note = (
        f"Numbers here are rounded to {DIGIT_COUNT} digits. The run's directory has them in full, "
        f"in these tables: {', '.join(results.tables) or 'none yet'}."
    )
    paragraphs = map(build_text, format_methods_and_citations(results.source))
    return [*paragraphs, build_text(note, style="note"), *build_table("Parameters", rows)]
