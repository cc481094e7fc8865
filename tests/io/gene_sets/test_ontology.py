"""Gene sets from GAF annotations and an OBO ontology."""

import gzip

import pandas as pd
import pytest

from distfish.core.errors import InputError
from distfish.io.gene_sets.ontology import read_go

TERMS = {
    1: "name: root",
    2: "name: sterol\nalt_id: GO:20\nis_a: GO:1 ! root",
    3: "name: step\nrelationship: part_of GO:2 ! sterol",
    4: "name: control\nrelationship: regulates GO:2 ! sterol",
    5: "name: old\nis_obsolete: true\nreplaced_by: GO:3",
    6: "name: older\nalt_id: GO:60\nis_obsolete: true\nreplaced_by: GO:5",
    7: "name: gone\nis_obsolete: true\nconsider: GO:2",
}
OBO = "ontology: go\n" + "".join(
    f"\n[Term]\nid: GO:{term}\n{body}\n" for term, body in TERMS.items()
)


def format_gaf_row(symbol, term, qualifier="involved_in", synonyms=""):
    """Return one GAF line that annotates ``symbol`` with ``GO:<term>``."""
    cells = ["DB", f"id{symbol}", symbol, qualifier, f"GO:{term}", "ref", "IDA", "", "P", ""]
    return "\t".join([*cells, synonyms, "protein", "taxon:1", "20200101", "DB", "", ""]) + "\n"


@pytest.fixture
def read_sets(tmp_path):
    """A function that writes GAF ``rows`` and ``obo`` to files and returns their gene sets."""

    def write_and_read(*rows, obo=OBO):
        (tmp_path / "a.gaf.gz").write_bytes(gzip.compress("".join(rows).encode()))
        (tmp_path / "go.obo").write_text(obo)
        return read_go(tmp_path / "a.gaf.gz", tmp_path / "go.obo")

    return write_and_read


def join_symbols(sets):
    """Return the one-letter symbols of each of ``sets`` as one string."""
    return {name: "".join(gene[0] for gene in gene_set.genes) for name, gene_set in sets.items()}


def test_only_is_a_and_part_of_propagate(read_sets):
    assert join_symbols(
        read_sets(
            "!gaf-version: 2.2\n",
            format_gaf_row("A", 3),
            format_gaf_row("B", 4),
            format_gaf_row("C", 2),
        )
    ) == {"root (GO:1)": "AC", "sterol (GO:2)": "AC", "step (GO:3)": "A", "control (GO:4)": "B"}


def test_negations_are_dropped_and_old_ids_resolved(read_sets, caplog):
    negated = format_gaf_row("N", 2, "NOT|involved_in"), format_gaf_row("M", 2, "NOT")
    sets = read_sets(
        *negated,
        format_gaf_row("A", 20),
        format_gaf_row("B", 5),
        format_gaf_row("C", 60),
        format_gaf_row("D", 7),
        format_gaf_row("E", 99),
    )
    assert join_symbols(sets) == {"root (GO:1)": "ABC", "sterol (GO:2)": "ABC", "step (GO:3)": "BC"}
    assert "'GO:7', 'GO:99'" in caplog.text


def test_a_synonym_counts_only_if_no_other_gene_has_it(read_sets):
    sets = read_sets(
        format_gaf_row("A", 1, synonyms="A|b|both|own"), format_gaf_row("B", 1, synonyms="both")
    )
    assert sets["root (GO:1)"].genes == (("A", "idA", "own"), ("B", "idB"))


def test_crlf_and_byte_order_mark_do_not_change_the_sets(read_sets):
    rows = "!comment\n" + format_gaf_row("A", 3) + "\n" + format_gaf_row("B", 2)
    windows_texts = ["\ufeff" + text.replace("\n", "\r\n") for text in (rows, OBO)]
    assert read_sets(windows_texts[0], obo=windows_texts[1]) == read_sets(rows)


@pytest.mark.parametrize(
    ("gaf", "obo", "message"),
    [
        (format_gaf_row("A", 1).replace("\t", ","), OBO, "a.gaf.gz: line 1 .* is not a GAF row"),
        ("!nothing\n", OBO, "contains no annotations"),
        (format_gaf_row("A", 99), OBO, "No term of .*GO:99"),
        (format_gaf_row("A", 1), "ontology: go\n", r"go.obo: it defines no \[Term\]"),
    ],
)
def test_invalid_files_raise_a_specific_error(read_sets, gaf, obo, message):
    with pytest.raises(InputError, match=message):
        read_sets(gaf, obo=obo)


def test_yeast_annotations_propagate_to_the_root_term(data_directory):
    gaf = data_directory / "genesets/goa_yeast.gaf"
    sets = read_go(gaf, data_directory / "genesets/goslim_generic.obo")
    table = pd.read_csv(gaf, sep="\t", comment="!", header=None)
    root = sets["biological_process (GO:0008150)"]
    assert set(table[2][table[4] == "GO:0008150"]) <= {gene[0] for gene in root.genes}
    assert ("IRC2", "A0A023PXB5", "IRC2_YEAST", "YDR112W") in root.genes
