"""Write one genes × samples frame in every supported format, and read it back."""

import bz2
import csv
import gzip
import zipfile

import anndata
import numpy as np
import pandas as pd
import rdata
import scipy.sparse
import xarray as xr

from distfish.atlas.opening import read_tissues
from distfish.core.tissue import Tissue
from distfish.options.reading import ReadOptions

BAIT = ["HMGCR", "SQLE", "LSS", "MVD"]


def make_frame(gene_count=12, sample_count=6, seed=0):
    """Return a random genes × samples frame whose first genes are `BAIT`."""
    names = [*BAIT, *(f"G{n}" for n in range(gene_count - len(BAIT)))]
    values = np.random.default_rng(seed).normal(5, 2, (gene_count, sample_count)).round(4)
    return pd.DataFrame(
        values, pd.Index(names, name="gene"), [f"s{n}" for n in range(sample_count)]
    )


def read_all_tissues(matrix, known_genes=BAIT, **options):
    """Return (tissue, values) by tissue name. The values are None for a failed tissue."""
    with read_tissues(matrix, ReadOptions(**{"min_samples": 4} | options), known_genes) as tissues:
        return {
            t.name: (t, t.load_expression().values if isinstance(t, Tissue) else None)
            for t in tissues
        }


def render_notes(tissue):
    return [diagnostic.render() for diagnostic in tissue.diagnostics]


def read_tissue(matrix, known_genes=BAIT, **options):
    """Return the only tissue of `matrix`, and its values."""
    (result,) = read_all_tissues(matrix, known_genes, **options).values()
    return result


def assert_reads_as(actual, expected):
    assert actual.dims == ("gene", "sample")
    assert actual.dtype == np.float32
    assert actual.values.flags.c_contiguous
    assert actual["gene"].values.tolist() == list(expected.index)
    assert actual["sample"].values.tolist() == list(expected.columns)
    np.testing.assert_array_equal(actual.values, expected.to_numpy(np.float32))


def to_tsv(frame, **options):
    return frame.to_csv(**{"sep": "\t", "lineterminator": "\n"} | options)


def add_annotation(frame, **columns):
    return pd.concat([pd.DataFrame(columns, index=frame.index), frame], axis=1)


def to_gct(frame):
    return "#1.2\n{}\t{}\n".format(*frame.shape) + to_tsv(add_annotation(frame, Description="na"))


def to_gct13(frame):
    header, body = to_tsv(add_annotation(frame, weight=1.5), index_label="id").split("\n", 1)
    dose = "dose\tna" + "\t0.5" * frame.shape[1]
    return "#1.3\n{}\t{}\t1\t1\n".format(*frame.shape) + f"{header}\n{dose}\n{body}"


def to_pcl(frame):
    header, body = to_tsv(add_annotation(frame, NAME="", GWEIGHT=1), index_label="YORF").split(
        "\n", 1
    )
    return f"{header}\nEWEIGHT\t\t" + "\t1" * frame.shape[1] + f"\n{body}"


def to_geo(frame):
    table = to_tsv(frame, index_label="ID_REF", quoting=csv.QUOTE_NONNUMERIC)
    titles = "!Sample_title" + '\t"a b"' * frame.shape[1]
    return (
        f'!Series_title\t"A 5" study"\n\n{titles}\n!series_matrix_table_begin\n{table}'
        "!series_matrix_table_end\n"
    )


def to_r_table(frame, sep):
    quoted = to_tsv(frame.rename_axis(None), sep=sep, quoting=csv.QUOTE_NONNUMERIC, na_rep="NA")
    return quoted.removeprefix(f'""{sep}')


def to_bed(frame):
    table = add_annotation(frame, **{"#chr": 1, "start": 100, "end": 101, "pid": frame.index})
    return to_tsv(table, index=False)


def to_feature_counts(frame):
    table = add_annotation(frame, Chr="1;1", Start="5;9", End="7;12", Strand="+;+", Length=7)
    return '# Program:featureCounts; Command:"featureCounts" "-p"\n' + to_tsv(table)


TEXT_FORMS = {
    "plain.tsv": to_tsv,
    "comma.csv": lambda f: to_tsv(f, sep=","),
    "semicolon.csv": lambda f: to_tsv(f, sep=";", decimal=","),
    "quoted.csv": lambda f: to_tsv(f, sep=",", quoting=csv.QUOTE_ALL),
    "quoted_decimal_comma.csv": lambda f: to_tsv(f, sep=",", decimal=",", float_format="%.6f"),
    "r_spaces.txt": lambda f: to_r_table(f, " "),
    "r_tabs.txt": lambda f: to_r_table(f, "\t"),
    "windows.tsv": lambda f: "\ufeff" + to_tsv(f, lineterminator="\r\n"),
    "old_mac.tsv": lambda f: to_tsv(f, lineterminator="\r"),
    "empty_rows.csv": lambda f: "\n" + to_tsv(f, sep=",").replace("\n", "\n\n,,\n"),
    "trailing.tsv": lambda f: to_tsv(f).replace("\n", "\t\t\n"),
    "title.csv": lambda f: "Liver study, 2019\n\n" + to_tsv(f, sep=","),
    "comments.tsv": lambda f: f"# made by a tool\n{to_tsv(f)}# the end\n",
    "no_last_newline.tsv": lambda f: to_tsv(f)[:-1],
    "null.tsv": lambda f: to_tsv(f, na_rep="null"),
    "nan.tsv": lambda f: to_tsv(f, na_rep="NaN"),
    "row_numbers.csv": lambda f: to_tsv(f.reset_index(), sep=","),
    "remark_last.tsv": lambda f: to_tsv(f.assign(remark="some words")),
    "genes_last.tsv": lambda f: to_tsv(f.assign(gene=f.index), index=False, float_format="%.6f"),
    "samples_in_rows.csv": lambda f: to_tsv(f.T, sep=","),
    "entrez.txt": lambda f: to_tsv(add_annotation(f, Entrez_Gene_Id=7), index_label="Hugo_Symbol"),
    "v12.gct": to_gct,
    "v13.gct": to_gct13,
    "gtex_v8.gct": lambda f: (
        "#1.3\n{}\t{}\t2\t0\n".format(*f.shape)
        + to_tsv(
            add_annotation(f, Description="na").rename_axis("Name").reset_index(), index_label="id"
        )
    ),
    "cluster.pcl": to_pcl,
    "series_matrix.txt": to_geo,
    "phenotypes.bed": to_bed,
    "featureCounts.txt": to_feature_counts,
}


def _to_array(frame):
    return xr.DataArray(frame.to_numpy(), {"gene": list(frame.index), "sample": list(frame)})


def _to_anndata(frame, convert=np.asarray):
    axes = {"obs": pd.DataFrame(index=frame.columns), "var": pd.DataFrame(index=frame.index)}
    return anndata.AnnData(convert(frame.to_numpy().T), **axes)


def _write_zip(frame, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("m.tsv", to_tsv(frame))


def _write_workbook(frame, path):
    as_text = {"options": {"strings_to_formulas": False}}
    frame.to_excel(path, startrow=2, startcol=1, engine="xlsxwriter", engine_kwargs=as_text)


def _to_r_frame(frame):
    return frame.set_axis(frame.index.astype(object).rename(None))


BINARY_FORMS = {
    "m.tsv.gz": lambda f, path: path.write_bytes(gzip.compress(to_tsv(f).encode())),
    "m.tsv.bz2": lambda f, path: path.write_bytes(bz2.compress(to_tsv(f).encode())),
    "m.tsv.zip": _write_zip,
    "m.xlsx": _write_workbook,
    "indexed.parquet": lambda f, path: f.rename_axis("Name").to_parquet(path),
    "flat.parquet": lambda f, path: f.reset_index().to_parquet(path),
    "m.nc": lambda f, path: _to_array(f).T.to_netcdf(path, engine="h5netcdf"),
    "dense.h5ad": lambda f, path: _to_anndata(f).write_h5ad(path),
    "sparse.h5ad": lambda f, path: _to_anndata(f, scipy.sparse.csr_matrix).write_h5ad(path),
    "m.rds": lambda f, path: rdata.write_rds(path, _to_r_frame(f)),
    "m.RData": lambda f, path: rdata.write_rda(path, {"expression": _to_r_frame(f.T)}),
}
OBJECT_FORMS = {
    "frame": lambda f: f,
    "frame of samples": lambda f: f.T,
    "frame with a gene column": lambda f: f.reset_index(),
    "frame of text": lambda f: f.astype(str),
    "nullable frame": lambda f: f.astype("Float64"),
    "array": _to_array,
    "array without names for its axes": lambda f: xr.DataArray(f.rename_axis(None).T),
    "dataset": lambda f: _to_array(f).to_dataset(name="tpm"),
    "anndata": _to_anndata,
}
FORMS = [*TEXT_FORMS, *BINARY_FORMS, *OBJECT_FORMS]


def build_input(frame, form, directory):
    """Return `frame` in `form`: an object, or the path of a file in `directory`."""
    if form in OBJECT_FORMS:
        return OBJECT_FORMS[form](frame)
    path = directory / form
    if form in TEXT_FORMS:
        path.write_bytes(TEXT_FORMS[form](frame).encode())
    else:
        BINARY_FORMS[form](frame, path)
    return path
