"""Read a directory with a file for each sample."""

import pytest

from distfish.core.errors import InputError
from tests.io.forms import assert_reads_as, make_frame, read_tissue

COUNTS = (10 * make_frame(gene_count=20)).round().abs()
LAYOUTS = {
    "salmon": (
        "{}/quant.sf",
        "Name\tLength\tEffectiveLength\tTPM\tNumReads\n",
        "900\t750.5\t1.5\t{}",
    ),
    "kallisto": (
        "{}/abundance.tsv",
        "target_id\tlength\teff_length\test_counts\ttpm\n",
        "900\t750.5\t{}\t1.5",
    ),
    "htseq": ("{}.htseq.counts", "__no_feature\t999\n", "{}"),
    "star": ("{}_ReadsPerGene.out.tab", "N_unmapped\t9\t9\t9\n", "{}\t1\t2"),
}


def write_sample_files(directory, layout):
    """Write a file in `layout` for each sample of `COUNTS`, and return the last path."""
    name, head, row = LAYOUTS[layout]
    for sample, counts in COUNTS.items():
        path = directory / name.format(sample)
        path.parent.mkdir(exist_ok=True)
        path.write_text(head + "".join(f"{g}\t{row.format(int(n))}\n" for g, n in counts.items()))
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sample_files_are_joined_into_one_matrix(tmp_path, layout):
    write_sample_files(tmp_path, layout)
    (tmp_path / "MANIFEST.txt").write_text("id\tfilename\nab\tcd\n")
    assert_reads_as(read_tissue(tmp_path)[1], COUNTS)


def test_layer_chooses_the_column(tmp_path):
    write_sample_files(tmp_path, "salmon")
    assert (read_tissue(tmp_path, layer="TPM")[1] == 1.5).all()


@pytest.mark.parametrize("line_count", [2, 10])
def test_error_names_a_truncated_file(tmp_path, line_count):
    last = write_sample_files(tmp_path, "htseq")
    last.write_text("".join(last.read_text().splitlines(keepends=True)[:line_count]))
    with pytest.raises(InputError, match=last.name):
        read_tissue(tmp_path)
