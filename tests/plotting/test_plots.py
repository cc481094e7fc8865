import io
import subprocess
import sys
from itertools import pairwise
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure

import distfish
from distfish import plot
from distfish.plotting import canvas


def get_tick_labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def get_lines_by_label(ax):
    return {line.get_label(): line for line in ax.lines}


def test_plot_is_imported_lazily_and_without_pyplot():
    code = (
        "import sys, distfish; assert 'matplotlib' not in sys.modules; distfish.plot.embedding; "
        "assert callable(distfish.report); assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_embedding_reads_a_directory_and_draws_on_the_callers_axes(fish_run):
    figure = Figure(figsize=(2, 3))
    ax = figure.subplots()
    assert plot.embedding(fish_run.directory.uri, tissue="tissue_2", ax=ax) is ax
    assert tuple(figure.get_size_inches()) == (2, 3)
    assert not pyplot.get_fignums()
    genes = fish_run.table("embedding", tissue="tissue_2")
    assert np.allclose(ax.collections[-1].get_offsets(), genes[genes["bait"]][["x", "y"]])
    assert sum(len(points.get_offsets()) for points in ax.collections) == len(genes)


def test_cfr_histogram_counts_every_candidate(fish_run):
    genes = fish_run.table("cfr", tissue="tissue_1")
    candidate_bars, discovery_bars = plot.cfr_histogram(fish_run, tissue="tissue_1").containers
    assert candidate_bars.datavalues.tolist() == np.bincount(genes["captures"]).tolist()
    assert discovery_bars.datavalues.sum() == genes["discovery"].sum() > 0


def test_stability_plots_perturbed_against_original_cfr_by_gene(fish_run):
    ax = plot.stability(fish_run, tissue="tissue_1", scenario="bait_noise")
    rows = fish_run.stability.query("tissue == 'tissue_1' and scenario == 'bait_noise'")
    rows = rows.merge(fish_run.cfr, on=["tissue", "gene"])
    actual = set(map(tuple, get_lines_by_label(ax)["bait_noise"].get_xydata()))
    assert actual == set(zip(rows["cfr_y"], rows["cfr_x"], strict=True))
    assert "reseed" not in get_lines_by_label(ax)


def test_fishability_labels_each_point_with_its_tissue(fish_run):
    tissues = fish_run.tissues.set_index("tissue")
    actual = {
        annotation.get_text(): annotation.xy for annotation in plot.fishability(fish_run).texts
    }
    assert actual == {name: (row.jaccard, row.tightness) for name, row in tissues.iterrows()}


def test_bait_correlations_match_their_tick_labels(fish_run):
    ax = plot.bait_correlations(fish_run, tissue="silent_3")
    pairs = fish_run.table("bait_correlations", tissue="silent_3")
    expected = pairs.pivot(index="gene", columns="other", values="correlation")
    assert np.allclose(
        ax.collections[0].get_array(),
        expected.loc[get_tick_labels(ax.yaxis), get_tick_labels(ax.xaxis)],
    )


def test_across_tissues_selects_the_genes_of_the_most_tissues(fish_run, truth):
    ax = plot.across_tissues(fish_run, genes=12)
    genes, tissues = get_tick_labels(ax.xaxis), get_tick_labels(ax.yaxis)
    assert len(genes) == 12
    assert sorted(tissues) == ["tissue_1", "tissue_2"]
    assert "0 are specific" in ax.get_title()
    assert not set(truth.planted[:2]) & set(genes)
    cfr = fish_run.cfr.pivot(index="tissue", columns="gene", values="cfr").loc[tissues, genes]
    assert np.array_equal(ax.collections[0].get_array().filled(np.nan), cfr, equal_nan=True)
    dots = {(genes[int(x)], tissues[int(y)]) for x, y in ax.collections[1].get_offsets()}
    discoveries = fish_run.discoveries.query("gene in @genes")
    assert dots == set(zip(discoveries["gene"], discoveries["tissue"], strict=True))


def test_overlap_counts_shared_top_genes(fish_run):
    for top, shared_count in get_lines_by_label(plot.overlap(fish_run))["fishing"].get_xydata():
        first, second = (
            set(rows["gene"]) for _, rows in fish_run.table("cfr", top=top).groupby("tissue")
        )
        assert shared_count == len(first & second)


def test_recovery_draws_pooled_lists_as_separate_lines(evaluate_run):
    curves = evaluate_run.recovery_curve.query("bait_set == 'module' and method == 'consensus'")
    is_pooled = curves["tissue"] == "all"
    actual = get_lines_by_label(plot.recovery(evaluate_run, bait_set="module"))
    assert np.allclose(actual["consensus, pooled"].get_ydata(), curves[is_pooled]["found"])
    assert np.allclose(
        actual["consensus"].get_ydata(), curves[~is_pooled].groupby("top")["found"].mean()
    )


def test_methods_draws_each_precision_in_its_methods_row(evaluate_run):
    ax = plot.methods(evaluate_run)
    names = get_tick_labels(ax.yaxis)
    actual = {(names[int(y)], x) for x, y in get_lines_by_label(ax)["one tissue"].get_xydata()}
    means = evaluate_run.methods.query("tissue != 'all'")
    assert actual == set(zip(means["method"], means["average_precision"], strict=True))
    assert names[-1] == "control"


def test_weights_sorts_the_silent_tissue_last(rank_run):
    ax = plot.weights(rank_run)
    weights = rank_run.weights.set_index("tissue")["weight"]
    assert np.allclose(ax.containers[0].datavalues, weights[get_tick_labels(ax.yaxis)])
    assert get_tick_labels(ax.yaxis)[-1] == "silent_3"


def test_enrichment_plots_show_log_q_values(rank_run):
    tests = rank_run.enrichment.query("method == 'mean'")
    tests["gene_set"] += np.where(tests["direction"] < 0, " (against)", "")
    expected = -np.log10(tests.pivot(index="gene_set", columns="tissue", values="q_value"))
    ax = plot.enrichment(rank_run, tissue="tissue_2", method="mean")
    assert get_tick_labels(ax.yaxis)[0] == "module"
    assert set(get_tick_labels(ax.yaxis)) == set(expected.index)
    assert np.allclose(ax.containers[0].datavalues, expected["tissue_2"][get_tick_labels(ax.yaxis)])
    ax = plot.enrichment_across_tissues(rank_run, method="mean")
    assert np.allclose(
        ax.collections[0].get_array(),
        expected.loc[get_tick_labels(ax.yaxis), get_tick_labels(ax.xaxis)],
    )


def test_recommender_plots_match_their_tables(recommend_run, truth):
    selection = {"tissue": "tissue_2"}
    assert plot.experiment_scores(recommend_run, **selection).containers[0].datavalues.sum() == 90

    ax = plot.leave_one_out(recommend_run, **selection)
    actual = {
        get_tick_labels(ax.yaxis)[int(y)]: x for line in ax.lines[:2] for x, y in line.get_xydata()
    }
    query = recommend_run.table("leave_one_out", **selection).query("replicate == 0")
    assert actual == dict(zip(query["gene"], query["percentile"], strict=True))

    with pytest.raises(distfish.InputError, match="per_sample"):
        plot.hit_list(recommend_run, **selection)
    tissues = {selection["tissue"]: truth.tissues[selection["tissue"]]}
    in_memory = distfish.recommend(tissues, bait=truth.bait[:6], random_queries=0)
    ax = plot.hit_list(in_memory, **selection, experiments=10)
    rows = in_memory.table("contributions", **selection)
    values = rows.pivot(index="rank", columns="experiment", values="value")
    assert np.allclose(ax.collections[0].get_array(), values[get_tick_labels(ax.xaxis)])
    assert sum(name.startswith("●") for name in get_tick_labels(ax.yaxis)) == 6


def test_default_tissue_is_the_strongest(fish_run, recommend_run):
    assert "silent" not in plot.embedding(fish_run).get_title()
    assert "silent" not in plot.leave_one_out(recommend_run).get_title()


def test_invalid_selection_raises_an_explanatory_error(fish_run):
    for plot_function, arguments, message in [
        (plot.embedding, {"tissue": "liver"}, "no tissue 'liver'.*tissue_1"),
        (plot.embedding, {"bait_set": "other"}, "no bait set 'other'.*planted"),
        (plot.cfr_histogram, {"tissue": "silent_3"}, "nothing to draw.*silent_3"),
        (plot.stability, {"scenario": "noise"}, "no scenario 'noise'"),
        (plot.recovery, {}, "needs the table 'recovery_curve'"),
    ]:
        with pytest.raises(distfish.InputError, match=message):
            plot_function(fish_run, **arguments)
    assert not pyplot.get_fignums()


@given(st.text(r"$\{}^_<&a", min_size=1, max_size=12))
@example(r"$\nonsense$")
def test_label_is_never_parsed_as_mathtext(name):
    figure = Figure()
    file = io.StringIO()
    figure.text(0, 0, canvas.format_label(name))
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    assert ElementTree.fromstring(file.getvalue()).findtext(".//{*}text") == name


def test_labels_of_54_tissues_do_not_overlap_or_exceed_the_figure():
    truth = distfish.simulate(tissues=54, silent=12, genes=300, samples=60, bait=8, planted=5)
    tissues = {
        f"Brain - Nucleus accumbens ({name})": matrix for name, matrix in truth.tissues.items()
    }
    results = distfish.probe(tissues, bait=truth.bait, factors=3)
    ax = plot.fishability(results)
    ax.figure.draw_without_rendering()
    boxes = [matplotlib.text.Text.get_window_extent(annotation) for annotation in ax.texts]
    assert len(boxes) == 54
    assert all(lower.y1 <= upper.y0 for lower, upper in pairwise(boxes))
    assert all(ax.figure.bbox.contains(box.x1, box.y1) for box in boxes)
