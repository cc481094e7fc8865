"""Reading bait sets from files and objects, and matching their genes to a tissue."""

import pickle

import numpy as np
import pandas as pd
import pytest

from distfish.core.errors import InputError
from distfish.core.genes import BaitSet, GeneIndex, describe_mismatch
from distfish.core.limits import MIN_BAIT
from distfish.io.gene_sets.baits import CHOLESTEROL, read_baits, write_gmt
from distfish.pipeline.context import check_bait_sizes

GENES = ("HMGCR", "NA", "007")
GENE_TABLE = pd.DataFrame(
    [
        ("ENSG00000113161.15", "HMGCR"),
        ("ENSG00000182378.13", "PLCXD1"),
        ("ENSG00000182378.13_PAR_Y", "PLCXD1"),
        ("ENSG00000104549.11", "SQLE"),
        ("ENSG00000999999.1", "SQLE"),
        ("Abc", None),
        ("ABC", None),
        ("AC004.1", None),
        ("LSS|4047", None),
    ],
    columns=["gene", "symbol"],
)


@pytest.mark.parametrize(
    "text",
    [
        "HMGCR\nNA\n007\n",
        "\ufeff HMGCR \r\n\r\nNA\r\nHMGCR\r\n007",
        "# my bait\nGene Symbol\nHMGCR  # the enzyme, rate-limiting\nNA\n007\n",
        "HMGCR NA 007",
        "gene\nHMGCR,NA\n007,NA\n",
        "HMGCR, NA; 007\n",
        "HMGCR\tNA\t007\n",
        '"","x"\n"1","HMGCR"\n"2","NA"\n"3","007"\n',
        '"x"\n"1" "HMGCR"\n"2" "NA"\n"3" "007"\n',
        "rank,gene,logFC\n1,HMGCR,2\n2,NA,3\n3,007,4\n",
    ],
)
def test_all_bait_file_layouts_give_the_same_set(text, tmp_path):
    (tmp_path / "mine.txt").write_bytes(text.encode())
    assert read_baits(tmp_path / "mine.txt") == {"mine": BaitSet.from_names("mine", GENES)}


@pytest.mark.parametrize(
    "source",
    [
        "HMGCR, NA,007,",
        list(GENES),
        np.array(GENES),
        pd.Series(GENES),
        pd.DataFrame({"gene": GENES}),
    ],
)
def test_bait_is_read_from_python_objects(source):
    assert read_baits(source) == {"bait": BaitSet.from_names("bait", GENES)}


def test_mixed_sources_give_named_sets_in_order(tmp_path):
    sets = {"a/b é": BaitSet.from_names("a/b é", GENES), "01": BaitSet.from_names("01", "XYZ")}
    write_gmt(sets, "memory://baits/sets.gmt")
    pd.DataFrame({"pathway": list("ppq"), "gene": GENES}).to_excel(tmp_path / "long.xlsx")
    baits = read_baits(
        [
            "cholesterol",
            "memory://baits/sets.gmt",
            "A,B",
            "C,D",
            {"mine": GENES},
            tmp_path / "long.xlsx",
        ]
    )
    assert list(baits) == ["cholesterol", *sets, "bait", "bait_2", "mine", "p", "q"]
    assert {name: baits[name] for name in sets} == sets
    assert baits["p"].spellings == GENES[:2]
    assert pickle.loads(pickle.dumps(baits)) == baits


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("cholestrol", "no file 'cholestrol'.*cholesterol"),
        (["bait.txt"], "no file"),
        ([], "no genes"),
        (None, "must be a file"),
        ([{"a": ["X", "Y"]}, {"a": ["Z"]}], "Two different gene sets are named 'a'"),
    ],
)
def test_invalid_bait_raises_input_error(source, message):
    with pytest.raises(InputError, match=message):
        read_baits(source)


def test_bait_sizes_are_checked_separately_from_reading():
    check_bait_sizes(read_baits("cholesterol"), MIN_BAIT)
    for size in (2, 2001):
        baits = read_baits([f"G{n}" for n in range(size)])
        with pytest.raises(InputError, match=f"has {size:,} genes"):
            check_bait_sizes(baits, MIN_BAIT)


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("ENSG00000113161", 0),
        ("ENSG00000113161.2", 0),
        ("HMGCR", 0),
        ("Hmgcr", 0),
        ("ENSG00000182378", 1),
        ("PLCXD1", 1),
        ("ENSG00000182378_PAR_Y", 2),
        ("SQLE", "ambiguous"),
        ("ABC", 6),
        ("abc", "ambiguous"),
        ("AC004", "absent"),
        ("LSS", 8),
        ("4047", 8),
    ],
)
def test_spelling_matches_a_row_or_reports_the_reason(spelling, expected):
    match = GeneIndex(GENE_TABLE).match_bait(BaitSet.from_names("bait", [spelling]))
    assert match.gene_rows | match.missing_genes == {spelling: expected}


def test_second_spelling_resolves_an_ambiguous_symbol():
    match = GeneIndex(GENE_TABLE).match_bait(CHOLESTEROL)
    assert match.gene_rows == {"HMGCR": 0, "LSS": 8, "SQLE": 3}
    assert match.rows.tolist() == [0, 3, 8]
    assert list(match.missing_genes.values()) == ["absent"] * 18


def test_two_spellings_of_a_gene_give_one_row():
    assert GeneIndex(GENE_TABLE).match_bait(
        BaitSet.from_names("b", ["HMGCR", "hmgcr"])
    ).rows.tolist() == [0]


def test_mismatch_message_shows_bait_and_matrix_ids():
    message = describe_mismatch(BaitSet.from_names("mine", ["3156", "6713"]), GENE_TABLE)
    assert all(part in message for part in ("'3156'", "'ENSG00000113161.15'", "--id-map"))
