"""The text of a report states the inputs and values of its run."""

import distfish
from tests.support import read_report_text


def test_the_methods_section_states_the_inputs_and_preparation(truth, tmp_path):
    results = distfish.rank(truth.tissues, bait={"known": truth.bait})
    (tmp_path / "modules.gmt").write_text("\t".join(["module", "", *truth.planted]))
    text = read_report_text(distfish.enrich(results, gene_sets=tmp_path / "modules.gmt"))
    methods = text[text.index("The data were analysed") :]
    assert "No hidden factors were removed" in methods
    for expected_text in (
        "median equalled their minimum",
        "tissue_2 (90 samples)",
        truth.bait[0],
        "modules",
    ):
        assert expected_text in methods


def test_a_small_chance_level_is_not_rounded_to_zero(truth):
    results = distfish.evaluate(truth.tissues, bait=truth.bait, gene_sets=truth.planted[:1])
    assert f"chance is {1 / 2980:.3g}" in read_report_text(results)
