"""Pasted text is parsed without dropping genes or adding other words."""

import pytest

from distfish.io.gene_sets.baits import read_baits

GENES = ["ESR1", "GATA3", "FOXA1", "PR", "TFF1"]


def parse_genes(text, tmp_path, matrix_genes=()):
    """Return the genes that a bait file of ``text`` gives in a matrix of ``matrix_genes``."""
    path = tmp_path / "b.txt"
    path.write_text(text, "utf-8")
    (bait,) = read_baits(path).values()
    return [gene[0] for gene in bait.resolve_tokens(set(matrix_genes).__contains__).genes]


@pytest.mark.parametrize(
    "text",
    [
        "ESR1\nGATA3\nFOXA1\nPR\nTFF1",
        "Gene symbol\nESR1\nGATA3\nFOXA1\nPR\nTFF1",
        "My genes\nESR1\nGATA3\nFOXA1\nPR\nTFF1",
        "ESR1, GATA3, FOXA1, PR and TFF1.",
        "We used the genes ESR1, GATA3, FOXA1, PR, and TFF1 as bait.",
        "Luminal markers: ESR1; GATA3; FOXA1; PR; TFF1",
        'bait <- c("ESR1", "GATA3",\n  "FOXA1", "PR", "TFF1")',
        "['ESR1', 'GATA3', 'FOXA1', 'PR', 'TFF1']",
        '[1] "ESR1"  "GATA3" "FOXA1"\n[4] "PR"    "TFF1"',
        '"","x"\n"1","ESR1"\n"2","GATA3"\n"3","FOXA1"\n"4","PR"\n"5","TFF1"',
        "ESR1/GATA3/FOXA1/PR/TFF1",
        "ESR1|GATA3|FOXA1|PR|TFF1",
        "1. ESR1\n2. GATA3\n3. FOXA1\n4. PR\n5. TFF1",
        "• ESR1\n• GATA3\n• FOXA1\n• PR\n• TFF1",
        "ESR1\xa0GATA3\xa0FOXA1\xa0PR\xa0TFF1",
        "ESR1 (ER alpha), GATA3, FOXA1 (HNF3A), PR, TFF1",
        "ESR1\t2.5\nGATA3\t1.2\nFOXA1\t-3\nPR\t1e-4\nTFF1\t7",
        "ESR1 - estrogen receptor 1\nGATA3 - GATA binding protein 3\nFOXA1 - forkhead box A1\n"
        "PR - progesterone receptor\nTFF1 - trefoil factor 1",
    ],
)
def test_all_text_formats_give_the_same_genes(text, tmp_path):
    assert parse_genes(text, tmp_path) == GENES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ARG1\nARG5,6\nARG8", ["ARG1", "ARG5,6", "ARG8"]),
        ("SREBF1/2, HLA-A, NKX2-1", ["SREBF1", "SREBF2", "HLA-A", "NKX2-1"]),
        ("Su(H)\nl(2)gl\nfor\nwg", ["Su(H)", "l(2)gl", "for", "wg"]),
        ("PID\nPIN1\nAUX1", ["PID", "PIN1", "AUX1"]),
        ("THRA1/BTR\nLSS\nMVD", ["THRA1/BTR", "LSS", "MVD"]),
    ],
)
def test_uncertain_word_is_restored_if_the_matrix_has_that_gene(text, expected, tmp_path):
    assert sorted(parse_genes(text, tmp_path, expected)) == sorted(expected)
