"""Random matrices round-trip, and a corrupt file gives an InputError instead of a crash."""

import gzip
import re

import fsspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from distfish.core.errors import InputError
from tests.io.forms import BAIT, TEXT_FORMS, assert_reads_as, make_frame, read_tissue

NAMES = st.text("abXY01 é/.,;'\"<_-", max_size=6).map(lambda middle: f"g{middle}1")
VALUES = st.integers(-(10**9), 10**9).map(lambda n: n / 10**4) | st.just(np.nan)


@st.composite
def draw_frame(draw):
    genes = BAIT + draw(st.lists(NAMES | st.sampled_from(["NA", "007"]), max_size=6, unique=True))
    samples = draw(st.lists(NAMES.map("s{}".format), min_size=4, max_size=7, unique=True))
    values = draw(arrays(float, (len(genes), len(samples)), elements=VALUES))
    values[0] = 0.25  # No sample is empty, and the decimal mark shows.
    return pd.DataFrame(values, pd.Index(genes, name="gene"), samples)


def read_bytes(content, name):
    uri = f"memory://properties/{name}"
    fsspec.filesystem("memory").pipe_file(uri, content)
    return read_tissue(uri)[1]


@pytest.mark.parametrize("form", TEXT_FORMS)
@settings(max_examples=12)
@given(frame=draw_frame())
def test_a_random_frame_round_trips(form, frame):
    assert_reads_as(read_bytes(TEXT_FORMS[form](frame).encode(), form), frame)


@settings(max_examples=400)
@given(
    form=st.sampled_from(list(TEXT_FORMS)),
    permille=st.integers(0, 999),
    delete_count=st.sampled_from([0, 1, 2, 5]),
    insert=st.sampled_from([b"", b"\t", b",", b";", b" ", b"\n", b'"', b"#", b"x", b"\0", b"\xff"]),
)
def test_corruption_is_rejected_or_has_a_local_effect(form, permille, delete_count, insert):
    """A changed digit or name may leave a valid file, but must not affect the other rows."""
    frame = make_frame(gene_count=10)
    content = TEXT_FORMS[form](frame).encode()
    offset = len(content) * permille // 1000
    array = try_read_bytes(content[:offset] + insert + content[offset + delete_count :], form)
    if array is not None and offset > re.search(rb"5[.,]2515", content).start():  # The first value.
        common = array.to_pandas().reindex(index=frame.index, columns=frame.columns)
        is_wrong = (common != frame.astype(np.float32)).to_numpy()
        assert min(is_wrong.any(axis=0).sum(), is_wrong.any(axis=1).sum()) <= 2


@settings(max_examples=100)
@given(
    form=st.sampled_from(list(TEXT_FORMS)), permille=st.integers(0, 999), flip=st.integers(0, 255)
)
def test_a_corrupt_gzip_is_rejected_or_read_completely(form, permille, flip):
    frame = make_frame()
    content = bytearray(gzip.compress(TEXT_FORMS[form](frame).encode(), mtime=0))
    offset = len(content) * permille // 1000
    content[offset] ^= flip
    array = try_read_bytes(bytes(content if flip else content[:offset]), f"{form}.gz")
    if array is not None:
        assert_reads_as(array, frame)


def try_read_bytes(content, name):
    try:
        return read_bytes(content, name)
    except InputError as error:
        message, cause = str(error), error.__cause__
    assert name in message
    assert not isinstance(cause, LookupError | TypeError | AttributeError | ValueError), message
    return None
