"""The report in headless Chromium and Firefox."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from axe_selenium_python import Axe
from selenium.webdriver import Keys

import distfish
from distfish.reporting import pictures, scores
from tests.reporting.page_driver import PageDriver
from tests.support import browsers, wait_until

# Names that must remain plain text in HTML, templates, plots and spreadsheets.
GENE = "</td><script>document.title=1</script>"
FORMULA = "=1+2"
DATE = "MARCH1"
TISSUE = "<img src=x.png> $\\frac$ &amp; 肝"
BAIT = "\"><b>'{{7*7}}"
POOLED_TITLE, BY_TISSUE_TITLE = "All tissues pooled", "Tissue by tissue"

pytestmark = pytest.mark.slow
in_all_browsers = pytest.mark.parametrize("shared_driver", list(browsers.PROGRAMS), indirect=True)
in_chromium = pytest.mark.parametrize("shared_driver", ["chromium"], indirect=True)


@pytest.fixture(scope="module")
def results(truth, gene_sets, tmp_path_factory):
    """A run whose tissue `salivary` lacks the gene ABSENT, and in which FLAT is constant."""
    names = dict(zip(truth.planted, [GENE, FORMULA, DATE, "AR", "ABSENT", "FLAT"], strict=False))
    first, second, silent = (values.rename(names) for values in truth.tissues.values())
    second.loc["FLAT"] = 1
    tissues = {TISSUE: first, "salivary": second.drop("ABSENT"), "silent": silent}
    bait_sets = {BAIT: truth.bait, "half": truth.bait[:10]}
    out = tmp_path_factory.mktemp("run")
    run = distfish.fish(tissues, bait=bait_sets, rounds=20, permutations=4, out=out)
    return distfish.enrich(run, gene_sets=gene_sets)


@pytest.fixture(scope="module")
def report(results):
    """The path of a report in which each tissue's list is truncated to 500 genes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scores, "MAX_TOTAL_GENES", 2000)
        return Path(distfish.report(results))


@pytest.fixture(scope="module")
def other_reports(truth, gene_sets, recommend_run, rank_run, evaluate_run, tmp_path_factory):
    """The report paths of the other analyses, and last that of a run in format 1."""
    formats = Path(__file__).parents[1] / "formats"
    runs = [
        recommend_run,
        rank_run,
        evaluate_run,
        distfish.probe(truth.tissues, bait=truth.bait),
        distfish.compare(truth.tissues, bait=truth.bait, reference="tissue_1"),
        distfish.annotate(truth.tissues, genes=truth.planted[:2], gene_sets=gene_sets),
        shutil.copytree(formats / "version_1", tmp_path_factory.mktemp("old") / "run"),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pictures, "MAX_BAIT_SETS", 0)
        return [Path(distfish.report(run)) for run in runs]


@pytest.fixture(scope="module")
def shared_driver(request, tmp_path_factory):
    if not browsers.is_installed(request.param):
        pytest.skip(f"needs {' and '.join(browsers.PROGRAMS[request.param])} on PATH")
    download_directory = tmp_path_factory.mktemp("downloads")
    with browsers.start_browser(request.param, download_directory) as browser:
        browser.set_window_size(1200, 900)
        yield PageDriver(browser, download_directory)


@pytest.fixture
def driver(shared_driver):
    """The driver. Its teardown asserts that no page made a network request or logged an error."""
    shared_driver.requests.clear()
    shared_driver.errors.clear()
    yield shared_driver
    urls = re.findall(r"""['"]url['"]: ['"](.*?)['"]""", str(shared_driver.requests))
    assert [url for url in urls if not re.match(r"data:|blob:|about:|file:[^#]*\.html", url)] == []
    assert shared_driver.errors == []


@in_all_browsers
def test_content_security_policy_blocks_and_reports_a_request(driver, report):
    driver.open_report(report)
    driver.browser.execute_script("new Image().src = 'data:,'; fetch('data:,').catch(Boolean)")
    wait_until(lambda: driver.errors and driver.requests, 30)
    driver.open_report(report)
    driver.errors.clear()
    policy = driver.select_one("meta[http-equiv]").get_attribute("content")
    rules = dict(rule.split(" ", 1) for rule in policy.split("; "))
    assert rules["default-src"] == "'none'"
    assert {value.split("-")[0] for value in rules.values()} == {"'none'", "data:", "'sha256"}


@in_all_browsers
def test_gene_lookup_shows_a_score_or_a_reason_for_each_tissue(driver, report, results, truth):
    stored = results.table("cfr", bait_set=BAIT, tissue="salivary").set_index("gene")
    last = stored.index[-1]
    driver.open_report(report, set=BAIT)
    query = f"ar, ABSENT;FLAT {truth.bait[0]} {last} MARHC1"
    driver.select_one("textarea").send_keys(query, Keys.ENTER)
    driver.wait_until_rendered()
    assert "named MARHC1" in driver.select_one(".warning").text
    assert driver.select_one(".warning a").text == DATE
    rows = driver.read_rows(driver.find_table()).set_index(["Gene", "Tissue"])
    assert len(rows) == 5 * 4
    salivary = rows.xs("salivary", level="Tissue")
    assert float(salivary.loc["AR", "CFR"]) == pytest.approx(stored.loc["AR", "cfr"])
    assert int(salivary.loc["AR", "Rank"]) == stored.loc["AR", "rank"]
    assert salivary["Note"].to_dict() == {
        "AR": "",
        "ABSENT": "Not measured here",
        "FLAT": f"Left out in preparation: {results.dropped['reason'].item()}",
        truth.bait[0]: "A bait gene, so it has no score",
        last: "Not among the first 500, which this file holds: its CFR is at most "
        f"{stored['cfr'].iloc[499]:g}",
    }
    assert "not fishable" in rows.loc[("AR", "silent"), "Note"]
    assert rows.loc[("AR", "all tissues"), "Discovery"] == "yes"


@in_all_browsers
def test_tables_filter_and_sort_and_restore_filters_after_navigation(driver, report, results):
    driver.open_report(report, set=BAIT)
    table = driver.find_table(BY_TISSUE_TITLE)
    assert "may end after its first 500 genes" in table.text
    driver.fill_control(table, "Genes", "ar march*")
    assert sorted(driver.read_rows(table)["Gene"]) == ["AR", "AR", DATE, DATE]
    driver.fill_control(table, "Tissue", "salivary")
    driver.open_link("Methods and terms")
    driver.browser.back()
    driver.wait_until_rendered()
    table = driver.find_table(BY_TISSUE_TITLE)
    assert driver.find_control(table, "Genes").get_property("value") == "ar march*"
    assert sorted(driver.read_rows(table)["Gene"]) == ["AR", DATE]

    driver.fill_control(table, "Genes", "")
    driver.fill_control(table, "Discovery", "no filter")
    driver.fill_control(table, "CFR at least", "0.05")
    driver.fill_control(table, "q-value at most", "0.9")
    driver.press_button(table, "Rank")
    driver.press_button(table, "Rank")
    if "The first" in table.text:
        driver.press_button(table, "Show more")
    stored = results.table("cfr", bait_set=BAIT, tissue="salivary")
    expected = stored[(stored["cfr"] > 0.049) & (stored["q_value"] <= 0.9)]["gene"]
    assert driver.read_rows(table)["Gene"].tolist() == expected.tolist()[::-1]


@in_all_browsers
def test_copied_and_downloaded_tables_match_and_escape_formulas(driver, report, results):
    discoveries = results.pooled_discoveries.query("bait_set == @BAIT")
    escaped_genes = discoveries["gene"].replace(FORMULA, f"'{FORMULA}").tolist()
    assert {GENE, FORMULA, DATE} <= set(discoveries["gene"])
    driver.open_report(report, set=BAIT)
    table = driver.find_table(POOLED_TITLE)
    driver.press_button(table, "Copy genes")
    assert driver.read_clipboard().splitlines() == escaped_genes
    driver.press_button(table, "Copy table")
    tsv_path = driver.download_file(table, "Download TSV", ".tsv")
    assert driver.read_clipboard() == tsv_path.read_text()
    assert pd.read_csv(tsv_path, sep="\t")["Gene"].tolist() == escaped_genes
    workbook = driver.download_file(table, "Download Excel", ".xlsx")
    for engine in ("openpyxl", "calamine"):
        actual = pd.read_excel(workbook, engine=engine)
        assert actual["Gene"].tolist() == discoveries["gene"].tolist()
        assert actual["Supported by"].tolist() == discoveries["supported_by"].tolist()
        assert actual["q-value"].tolist() == pytest.approx(discoveries["q_value"].tolist(), 0.005)


@in_all_browsers
def test_saved_figures_are_vectors_and_markup_stays_text(driver, report):
    driver.open_report(report)
    driver.open_link(BAIT)
    figures = driver.select_all("figure")
    for figure, names in ((figures[0], {GENE, TISSUE}), (figures[-1], {TISSUE, BAIT})):
        svg = ElementTree.parse(driver.download_file(figure, "Save as SVG", ".svg"))
        assert svg.find(".//{*}image") is None
        assert names <= {text.text.removeprefix("in ") for text in svg.iterfind(".//{*}text")}
    assert all(image.get_property("naturalWidth") for image in driver.select_all("img"))
    driver.open_link(TISSUE)
    assert driver.select_one("h1").text == f"{BAIT} in {TISSUE}"
    assert driver.browser.switch_to.active_element == driver.select_one("h1")
    driver.press_button(driver.find_table(), "Gene")
    driver.open_link(GENE)
    assert driver.find_table(f"{GENE} in every tissue, for {BAIT}")
    assert driver.select_all("main :is(script, b, img)") == []


@in_all_browsers
def test_printed_page_has_every_discovery(driver, report, results):
    driver.open_report(report, set=BAIT)
    table = driver.find_table(BY_TISSUE_TITLE)
    discoveries = results.discoveries.query("bait_set == @BAIT")
    assert len(driver.read_rows(table)) < len(discoveries)
    count_rows_script = """addEventListener("beforeprint", () => {
        arguments[0].dataset.printed = arguments[0].querySelectorAll("tbody tr").length;
    })"""
    driver.browser.execute_script(count_rows_script, table)
    driver.browser.print_page()
    assert int(table.get_attribute("data-printed")) == len(discoveries)


@in_all_browsers
def test_gene_column_stays_visible_when_a_narrow_table_scrolls(driver, report):
    context = driver.browser.current_window_handle
    driver.browser.browsing_context.set_viewport(
        context=context, viewport={"width": 360, "height": 700}
    )
    driver.open_report(report, set=BAIT)
    page_width, scroll_offset, gene_left = driver.browser.execute_script("""
        const box = document.querySelector(".scroll");
        box.scrollLeft = 1000;
        const { left } = box.querySelector("tbody th").getBoundingClientRect();
        return [document.documentElement.scrollWidth, box.scrollLeft, left];
    """)
    driver.browser.browsing_context.set_viewport(
        context=context, viewport={"width": 1200, "height": 900}
    )
    assert page_width <= 360
    assert scroll_offset > 100
    assert 0 <= gene_left < 30


@in_chromium
def test_gene_lookup_accepts_prefixes_and_reports_no_valid_gene_as_misspelt(
    driver, report, other_reports
):
    driver.open_report(report, view="genes", genes="march*", set=BAIT)
    assert driver.select_all(".warning") == []
    assert driver.find_table(f"{DATE} in every tissue, for {BAIT}")
    driver.open_report(other_reports[5], view="genes", genes="G0001")
    assert driver.select_one(".warning").text.startswith(
        "Not among the genes that were asked about"
    )


@in_chromium
def test_every_view_is_accessible(driver, report):
    lookup_route = {"view": "genes", "genes": "AR MARHC1"}
    for route in (
        {},
        {"set": BAIT},
        {"set": BAIT, "tissue": "silent"},
        lookup_route,
        {"view": "methods"},
    ):
        driver.open_report(report, **route)
        axe = Axe(driver.browser)
        axe.inject()
        audit = axe.run(options="{resultTypes: ['violations'], preload: false}")
        assert audit["passes"]
        assert [(v["id"], v["nodes"][0]["html"]) for v in audit["violations"]] == []


@in_chromium
def test_reports_of_other_analyses_have_tissue_views_and_gene_lookup(driver, other_reports, truth):
    for path in other_reports:
        driver.open_report(path)
        if driver.select_one("h1").text == "Bait sets side by side":
            driver.open_link(driver.select_one("th a").text)
        driver.open_link("tissue_1")
        assert driver.select_one("h1").text.endswith(" in tissue_1")
    for path in other_reports[:-1]:
        driver.open_report(path, view="genes", genes=f"{truth.planted[0]} {truth.bait[0]}")
        rows = driver.read_rows(driver.find_table())
        assert len(rows) >= 3
        cells = rows.filter(["CFR", "Score", "Support", "Correlation", "Note"])
        assert cells.ne("").any(axis=1).all()
