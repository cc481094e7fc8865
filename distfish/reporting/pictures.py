"""Plots of ``distfish.plot``, embedded as SVG."""

import io
import warnings
from collections.abc import Callable

import matplotlib.style
from matplotlib.axes import Axes

from distfish.plotting import bait, comparison, enrichment, fishing, recommender
from distfish.plotting.canvas import ResizableFigure
from distfish.plotting.selection import NothingToDrawError
from distfish.reporting.blocks import Block, build_section, build_text
from distfish.results import Results
from distfish.results.presenters.fishing.summary import SCENARIOS

MAX_BAIT_SETS = 3
"""The number of top bait sets that get pictures, which are too slow and too large for all."""

type Plots = dict[Callable[..., Axes], tuple[str, str]]
"""The title and note of each plot function."""

RUN_PLOTS: Plots = {
    comparison.methods: ("Methods compared", "A useful method scores above the control.")
}
_BAIT_SET_PLOTS: Plots = {
    comparison.overlap: (
        "Top genes that tissues share",
        "The mean over pairs of tissues; any shading is the range.",
    ),
    comparison.recovery: ("Hidden members by rank", "Among each method's top genes."),
    enrichment.enrichment_across_tissues: (
        "Enrichment by tissue",
        "A dot marks q ≤ 0.05; grey, a set that was not tested there.",
    ),
    fishing.stability: (
        "CFRs when perturbed",
        "Stable ones lie on the diagonal. Most genes coincide in the corners. "
        + " ".join(f"{name}: {text}." for name, text in SCENARIOS.items()),
    ),
    bait.bait_correlations: ("Co-expression within the bait", "Of at most 100 genes."),
    recommender.experiment_scores: (
        "Scores of the experiments",
        "Those beyond the threshold are used to score genes.",
    ),
}


def draw_bait_set_pictures(results: Results, bait_set: str, index: int) -> list[Block]:
    """Return the report's section "More figures", with the SVG plots of `bait_set`.

    `index` is the position of `bait_set` among all bait sets, strongest first. The list is empty
    from `MAX_BAIT_SETS` on, or if no plot has data.
    """
    if index >= MAX_BAIT_SETS:
        return []
    plots, notes = dict(_BAIT_SET_PLOTS), []
    if len(results.run["bait_sets"]) > MAX_BAIT_SETS:
        notes.append(f"Only the {MAX_BAIT_SETS} strongest bait sets have these.")
    if len(results.run["tissues"]) > 1:
        notes.append("A figure of one tissue shows the strongest.")
    else:
        del plots[enrichment.enrichment_across_tissues]
    blocks = draw_pictures(results, plots, bait_set=bait_set)
    if blocks and notes:
        notes.append("distfish.plot draws them for any bait set or tissue.")
        blocks.insert(0, build_text(" ".join(notes), style="note"))
    return build_section("More figures", blocks)


def draw_pictures(results: Results, plots: Plots, **selection: str) -> list[Block]:
    """Draw each of `plots` for which `results` has data, and return them as SVG report blocks.

    `plots` maps a plot function to its title and note. `selection`, such as `bait_set`, is passed
    to each function as keyword arguments.
    """
    blocks = []
    # The browser renders the text with its own fonts, so missing-glyph warnings do not apply.
    style = {"svg.fonttype": "none", "svg.hashsalt": "distfish"}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for plot, (title, note) in plots.items():
            figure = ResizableFigure(layout="constrained")
            try:
                plot(results, ax=figure.subplots(), **selection)
            except NothingToDrawError:
                continue
            svg = io.StringIO()
            figure.savefig(svg, format="svg", metadata={"Date": None})
            blocks.append({"kind": "picture", "title": title, "note": note, "svg": svg.getvalue()})
    return blocks
