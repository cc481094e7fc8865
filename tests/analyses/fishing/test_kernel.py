import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import hadamard
from scipy.stats import chisquare, spearmanr
from threadpoolctl import threadpool_limits

from distfish.analyses.fishing.kernel import GeneTable, compute_products, run_rounds, spectral
from distfish.analyses.fishing.profiles import compute_correlations, to_profiles
from tests.analyses.fishing import oracle


def simulate_module(gene_count, sample_count, module_size, seed=0):
    """Return noise in which the first `module_size` genes share a factor, with falling loadings."""
    generator = np.random.default_rng(seed)
    values = generator.standard_normal((gene_count, sample_count))
    values[:module_size] += np.linspace(1.5, 0.2, module_size)[:, None] * generator.normal(
        size=sample_count
    )
    return values.astype(np.float32)


def run_kernel(
    values,
    bait_count,
    rounds=range(1),
    subpool_count=1,
    *,
    correlation="spearman",
    is_coarse=True,
    eigenvector_count=2,
    cluster_count=2,
    mask=None,
):
    """Run `rounds` with the first `bait_count` rows of `values` as the bait."""
    profiles = to_profiles(values, correlation)
    bait_affinities = np.abs(compute_correlations(profiles, profiles[:bait_count]))
    candidates = np.arange(bait_count, len(values))
    return run_rounds(
        GeneTable.from_profiles(profiles, candidates, bait_affinities, values.shape[1], is_coarse),
        rounds=rounds,
        seed=1,
        subpool_count=subpool_count,
        mask=mask,
        eigenvector_count=eigenvector_count,
        cluster_count=cluster_count,
    )


@given(
    gene_count=st.integers(1, 90), target_count=st.integers(1, 70), sample_count=st.integers(4, 200)
)
def test_products_are_exact(gene_count, target_count, sample_count):
    profiles = to_profiles(simulate_module(gene_count + target_count, sample_count, 2), "pearson")
    rows = np.random.default_rng(gene_count).permutation(gene_count)
    expected = profiles[rows].astype(int) @ profiles[gene_count:].T.astype(int)
    assert np.array_equal(compute_products(profiles, profiles[gene_count:], rows), expected)


def test_profiles_give_spearman_correlations_with_ties():
    values = simulate_module(40, 333, 20).round(1)
    profiles = to_profiles(values, "spearman")
    expected = spearmanr(values, axis=1).statistic
    np.testing.assert_allclose(compute_correlations(profiles, profiles), expected, atol=2e-4)


@given(
    gene_count=st.integers(12, 200),
    sample_count=st.integers(8, 300),
    eigenvector_count=st.integers(1, 6),
    correlation=st.sampled_from(["spearman", "pearson", "cosine"]),
    seed=st.integers(0, 1000),
)
@pytest.mark.slow
def test_embedding_converges_to_the_laplacian_eigenvectors(
    gene_count, sample_count, eigenvector_count, correlation, seed
):
    values = simulate_module(gene_count, sample_count, 8, seed)
    with mock.patch.object(spectral, "STEPS", 100):
        _, last = run_kernel(
            values, 5, correlation=correlation, eigenvector_count=eigenvector_count, is_coarse=False
        )
    points = last.points.T
    laplacian = oracle.compute_laplacian(values[last.members], correlation)
    spectrum = np.linalg.eigvalsh(laplacian)[1:]
    eigenvalues = np.diag(points.T @ laplacian @ points)
    np.testing.assert_allclose(points.T @ points, np.eye(eigenvector_count), atol=1e-3)
    np.testing.assert_allclose(
        eigenvalues, spectrum[:eigenvector_count], atol=0.01 * np.ptp(spectrum)
    )
    assert np.linalg.norm(laplacian @ points - points * eigenvalues, axis=0).max() < 0.003


@given(
    gene_count=st.integers(40, 400), sample_count=st.integers(50, 2500), seed=st.integers(0, 1000)
)
def test_default_steps_converge_for_a_module_and_approximate_the_next_eigenvalue(
    gene_count, sample_count, seed
):
    values = simulate_module(gene_count, sample_count, 24, seed)
    _, last = run_kernel(values, 12)
    laplacian = oracle.compute_laplacian(values[last.members])
    spectrum, vectors = np.linalg.eigh(laplacian)
    assert abs(vectors[:, 1] @ last.points[0]) > 0.995
    assert last.points[1] @ laplacian @ last.points[1] < spectrum[2] + 0.25 * np.ptp(spectrum[2:])


@pytest.mark.slow
def test_subpools_are_clustered_and_scored_as_by_the_oracle(monkeypatch):
    monkeypatch.setattr(spectral, "STEPS", 60)
    match_count = 0
    for seed in range(60):
        values = simulate_module(126, 100, 30, seed)
        counts, last = run_kernel(values, 21, is_coarse=False)
        points = oracle.compute_embedding(values[last.members])
        labels = oracle.cluster_points(points, 2, np.random.default_rng(seed))
        is_captured = labels == np.bincount(labels[:21]).argmax()
        if set(last.members[21:][is_captured[21:]] - 21) == set(np.flatnonzero(counts.captures)):
            match_count += 1
            tightness = (
                points[is_captured].var(axis=0).sum()
                * is_captured.mean()
                / points.var(axis=0).sum()
            )
            assert counts.jaccard[0, 0] == pytest.approx(
                is_captured[:21].sum() / (21 + is_captured[21:].sum())
            )
            assert counts.tightness[0, 0] == pytest.approx(tightness, abs=0.01)
    assert match_count >= 57  # Ten random starts do not always end in the same optimum.


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"eigenvector_count": 3, "cluster_count": 4},
        {"eigenvector_count": 1, "correlation": "pearson"},
    ],
)
@pytest.mark.slow
def test_capture_rates_match_the_oracle(options):
    values = simulate_module(160, 60, 50)
    with threadpool_limits(1):
        expected = oracle.compute_capture_rates(values, 10, 150, 3, **options)
    rates = run_kernel(values, 10, range(3000), 3, **options)[0].captures / 3000
    assert np.sum((rates > 0.02) & (rates < 0.98)) >= 3
    assert np.all(np.abs(rates - expected) <= 4 * np.sqrt(rates * (1 - rates) / 150) + 0.015)


@given(split=st.integers(1, 9), subpool_count=st.integers(1, 9))
def test_capture_counts_are_independent_of_batching(split, subpool_count):
    values = simulate_module(211, 40, 40)
    parts = (range(10), range(split), range(split, 10))
    whole, first, second = (
        run_kernel(values, 8, part, subpool_count)[0].captures for part in parts
    )
    np.testing.assert_array_equal(whole, first + second)


def test_the_shuffle_is_uniform():
    values = simulate_module(13, 20, 5)
    position_counts = np.zeros((8, 8))
    for round_index in range(2000):
        position_counts[
            np.arange(8),
            run_kernel(values, 5, range(round_index, round_index + 1))[1].members[5:] - 5,
        ] += 1
    assert chisquare(position_counts.ravel(), ddof=14).pvalue > 0.001


def make_blocks(*sizes):
    """Return groups of identical genes, with zero correlation between groups."""
    return np.repeat(hadamard(32)[1 : len(sizes) + 1], sizes, axis=0).astype(np.float32)


def test_a_disconnected_subpool_yields_the_baits_component():
    counts, _ = run_kernel(make_blocks(8, 20, 20), 5, range(50), cluster_count=3)
    assert counts.captures.tolist() == [50] * 3 + [0] * 40


def test_a_gene_with_no_affinity_is_never_captured():
    values = simulate_module(40, 30, 0)
    values[-1] = 1
    captures = run_kernel(values, 5, range(200), 2)[0].captures
    assert captures[-1] == 0
    assert captures[:-1].all()


@pytest.mark.parametrize("values", [np.ones((30, 32), np.float32), make_blocks(*[1] * 30)])
def test_a_subpool_with_no_affinity_captures_nothing(values):
    counts, _ = run_kernel(values, 5, range(5))
    assert not counts.captures.any()
    assert not counts.jaccard.any()


def test_identical_genes_give_finite_statistics():
    counts, last = run_kernel(make_blocks(40), 5, range(20))
    assert np.isfinite(last.points).all()
    assert np.all((counts.tightness >= 0) & (counts.tightness <= 1))


@pytest.mark.parametrize(("second", "expected"), [(20, [30] * 6 + [0] * 17), (9, [0] * 12)])
def test_a_tie_in_bait_genes_selects_the_smaller_cluster_or_none(second, expected):
    values = make_blocks(9, second)[np.r_[0:3, 9:12, 3:9, 12 : 9 + second]]
    assert run_kernel(values, 6, range(30), eigenvector_count=1)[0].captures.tolist() == expected


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="names an x86 processor")
@pytest.mark.parametrize("features", ["+avx2,+fma", "+sse4.2"])
@pytest.mark.slow
def test_a_processor_with_narrower_registers_gives_the_same_bits(tmp_path, features):
    script = (
        "from tests.analyses.fishing.test_kernel import *\n"
        "counts, last = run_kernel(simulate_module(900, 77, 60), 12, range(20), 9)\n"
        "print(counts.captures.tolist(), last.points.tobytes().hex())"
    )
    generic_cpu = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": features,
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    native_output, generic_output = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | settings)
        for settings in ({}, generic_cpu)
    )
    assert native_output == generic_output


@given(bait_count=st.integers(3, 18), subpool_count=st.integers(1, 9), seed=st.integers(0, 99))
def test_skipped_subpools_change_no_count(bait_count, subpool_count, seed):
    """The counts are therefore also independent of which sub-pools share a batch of lanes."""
    values = simulate_module(200, 40, 50, seed)
    mask = np.random.default_rng(seed).random(200 - bait_count) < 0.02
    masked, unmasked = (
        run_kernel(values, bait_count, range(9), subpool_count, mask=selection)[0]
        for selection in (mask, None)
    )
    assert np.array_equal(masked.captures[mask], unmasked.captures[mask])
