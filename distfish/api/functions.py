"""The public function of each analysis.

The decorator adds the sections "Parameters" and "Other Parameters" from the option model.
"""

from collections.abc import Callable
from typing import Any

from distfish.analyses.annotation.options import AnnotateOptions
from distfish.analyses.comparison.options import CompareOptions
from distfish.analyses.evaluation.options import EvaluateOptions
from distfish.analyses.fishing.options import FishOptions, ProbeOptions, SweepOptions
from distfish.analyses.ranking.options import RankOptions
from distfish.analyses.recommender.options import RecommendOptions
from distfish.analyses.registry import REGISTRY
from distfish.api.signatures import type_matrix_function
from distfish.options.inputs import Matrix
from distfish.pipeline.context import open_validated_context
from distfish.pipeline.run import open_output_directory, run_analysis
from distfish.results import Results


def _run_registered_analysis(name: str, matrix: Matrix, options: dict[str, Any]) -> Results:
    """Validate ``options``, and run the registered analysis ``name`` on ``matrix``."""
    entry = REGISTRY[name]
    settings, analysis = entry.options.parse(options), entry.analysis
    directory = open_output_directory(getattr(settings, "out", None))
    with open_validated_context(
        matrix, analysis.read_bait_sets(settings), settings, entry.engine
    ) as context:
        return run_analysis(analysis, context, directory)


def build_analysis_function(name: str) -> Callable[..., Results]:
    """Create the public function `name(matrix, **options)` for a registered analysis.

    It serves analyses that this module does not define. Its signature and docstring come from the
    analysis's option model.
    """

    def run(matrix: Matrix, **options: Any) -> Results:
        """Run the analysis ``name`` on ``matrix``. This docstring is replaced below."""
        return _run_registered_analysis(name, matrix, options)

    run.__name__ = run.__qualname__ = name
    run.__doc__ = REGISTRY[name].options.__doc__
    return type_matrix_function(REGISTRY[name].options)(run)


@type_matrix_function(FishOptions)
def fish(matrix: Matrix, **options: Any) -> Results:
    """Find genes that are co-expressed with the bait, using GeneFishing.

    In each round, the candidate genes are split into random sub-pools. Each sub-pool is clustered
    together with the bait by spectral clustering, and the candidates in the bait's cluster are
    captured. A gene's capture frequency rate (CFR) is the fraction of rounds that captured it
    (Liu et al. 2019, PNAS 116:18943–18950). A discovery has a CFR of at least ``cutoff``, and a
    q-value of at most ``fdr`` for its correlation with the bait's activity. The bait is fished
    only where it passes the `probe`: in each tissue, and in all tissues pooled.

    Returns
    -------
    Results
        The main tables are DataFrames with these names:

        - ``discoveries``, ``pooled_discoveries``: the genes found, per tissue and in the pool.
        - ``cfr``, ``pooled``: the CFR, direction, p-value and q-value of every candidate.
        - ``bait_sets``: whether each bait set is fishable, and its number of discoveries.
        - ``tissues``: the status and the probe's statistics per bait set and tissue.
        - ``bait``: whether each bait gene was used, and how often it clustered with the others.

    Raises
    ------
    InputError
        If an input cannot be read, too few bait genes are in the matrix, or an option is invalid.
    StoreError
        If ``out`` cannot be written, or contains a different run.
    ResourceError
        If the machine or cluster has too little memory for a tissue.

    See Also
    --------
    sweep : The same analysis, on Ray by default.
    probe : Only test whether the bait is fishable.
    rank : Rank genes for a bait that is not fishable.

    Examples
    --------
    >>> import distfish
    >>> data = distfish.simulate(tissues=1, silent=0, genes=2000, modules=2)
    >>> results = distfish.fish(data.tissues, bait=data.bait, rounds=20)
    >>> set(results.discoveries["gene"]) == set(data.planted)
    True
    """
    return _run_registered_analysis("fish", matrix, options)


@type_matrix_function(SweepOptions)
def sweep(matrix: Matrix, **options: Any) -> Results:
    """Run GeneFishing for many bait sets and tissues on Ray.

    The method (Liu et al. 2019, PNAS 116:18943–18950), the options and the results are those of
    `fish`; only the default engine differs. Results are stored as they finish, so repeating an
    interrupted call with the same ``out`` resumes it. If one tissue fails, the others continue.

    Returns
    -------
    Results
        The tables of `fish`, including:

        - ``overview``: the discoveries per bait set and tissue, and which found the same module.
        - ``failed``: the pairs of bait set and tissue that failed, with the reasons.

    Raises
    ------
    InputError
        If an input cannot be read, too few bait genes are in the matrix, or an option is invalid.
    StoreError
        If ``out`` cannot be written, or contains a different run.
    ResourceError
        If the machine or cluster has too little memory for a tissue.

    See Also
    --------
    fish : The same analysis, on local threads by default.
    estimate : Estimate the time and memory of a sweep.
    read_sweep_file : Read the arguments from a TOML file.

    Examples
    --------
    >>> import distfish
    >>> data = distfish.simulate(tissues=1, silent=0, genes=2000, modules=2)
    >>> baits = {"first": data.bait[:10], "second": data.bait[10:]}
    >>> results = distfish.sweep(data.tissues, bait=baits, rounds=20, engine="threads")
    >>> results.tissues[["bait_set", "status"]].to_numpy().tolist()
    [['first', 'fished'], ['second', 'fished']]
    """
    return _run_registered_analysis("sweep", matrix, options)


@type_matrix_function(ProbeOptions)
def probe(matrix: Matrix, **options: Any) -> Results:
    """Test whether the bait, or a subset of it, is co-expressed enough for fishing.

    The bait is clustered with 200 random sub-pools, as in GeneFishing (Liu et al. 2019, PNAS
    116:18943–18950). It is fishable if the median Jaccard index of the bait and its cluster is at
    least 0.5, and is higher than that of random baits of the same size (p ≤ 0.05).

    Returns
    -------
    Results
        The main tables are DataFrames with these names:

        - ``tissues``: ``fishable``, ``jaccard`` and ``probe_p_value`` per bait set and tissue.
        - ``bait``: how often each bait gene stayed in the bait's cluster (``stay_rate``).
        - ``subsets``: the tightly co-expressed subsets of the bait that are fishable.

    Raises
    ------
    InputError
        If an input cannot be read, too few bait genes are in the matrix, or an option is invalid.
    StoreError
        If ``out`` cannot be written, or contains a different run.
    ResourceError
        If the machine or cluster has too little memory for a tissue.

    See Also
    --------
    fish : Probe the bait, and then fish with it.

    Examples
    --------
    >>> import distfish
    >>> data = distfish.simulate(tissues=1, silent=0, genes=2000, modules=2)
    >>> distfish.probe(data.tissues, bait=data.bait).tissues["fishable"].tolist()
    [True]
    """
    return _run_registered_analysis("probe", matrix, options)


@type_matrix_function(RecommendOptions)
def recommend(matrix: Matrix, **options: Any) -> Results:
    """Rank genes with the Gene Recommender, in the samples where the bait is co-regulated.

    Each experiment (sample) is scored by how extreme and how consistent the ranks of the bait genes
    are in it. Genes are then ranked by their agreement with the bait in the experiments whose score
    exceeds a threshold (Owen et al. 2003, Genome Research 13:1828–1837). The paper calls the bait
    the query. The method suits small baits, and matrices with many missing values.

    Returns
    -------
    Results
        The main tables are DataFrames with these names:

        - ``ranking``: the score and rank of every gene, including the bait genes.
        - ``queries``: whether the bait scores better than random gene lists.
        - ``experiments``: the selected experiments and their scores.
        - ``leave_one_out``: the rank of each bait gene when it is left out of the bait.

    Raises
    ------
    InputError
        If an input cannot be read, too few bait genes are in the matrix, or an option is invalid.
    StoreError
        If ``out`` cannot be written, or contains a different run.
    ResourceError
        If the machine or cluster has too little memory for a tissue.

    See Also
    --------
    rank : Rank genes using all samples, with a choice of methods.

    Examples
    --------
    >>> import distfish
    >>> data = distfish.simulate(tissues=1, silent=0, genes=1000, samples=60)
    >>> results = distfish.recommend(data.tissues, bait=data.bait, random_queries=0)
    >>> set(results.ranking.query("not bait")["gene"].head(5)) <= set(data.planted)
    True
    """
    return _run_registered_analysis("recommend", matrix, options)


@type_matrix_function(RankOptions)
def rank(matrix: Matrix, **options: Any) -> Results:
    """Rank all genes by their co-expression with the bait, across tissues.

    The default method, ``consensus``, scores each gene's whitened correlation with the bait in each
    tissue, and combines the tissues in a weighted mean. The other methods include WGCNA
    (Langfelder and Horvath 2008, BMC Bioinformatics 9:559) and the rank fusion of ENDEAVOUR (Aerts
    et al. 2006, Nature Biotechnology 24:537–544); the `report` cites those that a run used.

    A ranking is meaningful only if the bait is coherent, that is, more co-expressed than random
    genes. A single gene is a valid bait, but cannot be tested for coherence.

    Returns
    -------
    Results
        The main tables are DataFrames with these names:

        - ``ranking``: the score and rank of every gene, per method and tissue. ``consensus`` and
          ``fusion`` give one ranking, under the tissue ``all``.
        - ``bait_sets``: whether each bait set is coherent.
        - ``recall``: the fraction of left-out bait genes in the top ranks, to choose a cutoff.
        - ``weights``, ``support``: each tissue's weight, and each gene's score in it.

    Raises
    ------
    InputError
        If an input cannot be read, too few bait genes are in the matrix, or an option is invalid.
    StoreError
        If ``out`` cannot be written, or contains a different run.
    ResourceError
        If the machine or cluster has too little memory for a tissue.

    See Also
    --------
    evaluate : Compare the methods on your data.
    fish : Find significant genes for a tightly co-expressed bait.

    Examples
    --------
    >>> import distfish
    >>> data = distfish.simulate(tissues=2, silent=0, genes=2000, modules=2)
    >>> top_genes = distfish.rank(data.tissues, bait=data.bait).table("ranking", top=5)
    >>> set(top_genes["gene"]) <= set(data.planted)
    True
    """
    return _run_registered_analysis("rank", matrix, options)


@type_matrix_function(EvaluateOptions)
def evaluate(matrix: Matrix, **options: Any) -> Results:
    """Measure how well ranking methods recover held-out members of gene sets.

    Part of each gene set is the bait, and its other members are held out. Each method of `rank` is
    scored by the average precision and AUROC of the held-out genes, and is compared with a control
    that ranks hub genes first and does not use the bait. This extends the comparison of methods in
    Liu et al. 2019 (PNAS 116:18943–18950).

    Returns
    -------
    Results
        The main tables are DataFrames with these names:

        - ``methods``: the mean scores of each method over the gene sets.
        - ``recovery``: the scores per gene set, method and tissue.
        - ``recovery_curve``: the number of held-out genes in the top ranks.
        - ``overlap``: the number of top genes that pairs of tissues or cohorts share.

    Raises
    ------
    InputError
        If an input cannot be read, too few bait genes are in the matrix, or an option is invalid.
    StoreError
        If ``out`` cannot be written, or contains a different run.
    ResourceError
        If the machine or cluster has too little memory for a tissue.

    See Also
    --------
    rank : Rank genes with the chosen method.

    Examples
    --------
    >>> import distfish
    >>> data = distfish.simulate(tissues=1, silent=0, genes=2000, modules=2)
    >>> results = distfish.evaluate(data.tissues, gene_sets={"module": data.bait + data.planted})
    >>> bool(results.methods.query("method == 'consensus'")["auroc"].min() > 0.9)
    True
    """
    return _run_registered_analysis("evaluate", matrix, options)


@type_matrix_function(CompareOptions)
def compare(matrix: Matrix, **options: Any) -> Results:
    """Test for differences in co-expression with the bait between tissues or conditions.

    Each gene's correlation with the bait's activity is compared between the two sides of a
    contrast, using Fisher's z (Fieller et al. 1957, Biometrika 44:470–481). A condition is treated
    as a tissue: pass one matrix per condition, or name its column with ``tissue_column``.

    Returns
    -------
    Results
        The main tables are DataFrames with these names:

        - ``differences``: each gene's two correlations, the q-value of their difference, and the
          ``change`` (``gained``, ``lost`` or ``reversed``).
        - ``contrasts``: the numbers of changed genes, and a test of whether the bait itself is
          more tightly co-expressed on one side.

    Raises
    ------
    InputError
        If an input cannot be read, too few bait genes are in the matrix, or an option is invalid.
    StoreError
        If ``out`` cannot be written, or contains a different run.
    ResourceError
        If the machine or cluster has too little memory for a tissue.

    See Also
    --------
    fish : Find the co-expressed genes in each tissue.

    Examples
    --------
    >>> import distfish
    >>> data = distfish.simulate(tissues=2, silent=0, genes=2000)
    >>> tissue, gene = data.tissues["tissue_2"], data.planted[0]
    >>> tissue.loc[gene] = tissue.loc[gene].to_numpy()[::-1]
    >>> first = distfish.compare(data.tissues, bait=data.bait).differences.iloc[0]
    >>> first["gene"] == gene, first["tissue"], first["change"]
    (True, 'tissue_2', 'lost')
    """
    return _run_registered_analysis("compare", matrix, options)


@type_matrix_function(AnnotateOptions)
def annotate(matrix: Matrix, **options: Any) -> Results:
    """Rank gene sets by their co-expression with each given gene.

    In each tissue, a gene's support for a gene set is a z-score of its co-expression with the set,
    relative to other genes. The score is the mean support, with tissues weighted by the square root
    of their sample count. P-values come from random control genes with a similar expression level.
    A gene is left out of any set that contains it.

    Returns
    -------
    Results
        The main tables are DataFrames with these names:

        - ``annotations``: the score, rank and p-value of every gene set for each gene.
        - ``evidence``: the support for each gene's ten best gene sets, per tissue.

    Raises
    ------
    InputError
        If an input cannot be read, too few genes are in the matrix, or an option is invalid.
    StoreError
        If ``out`` cannot be written, or contains a different run.
    ResourceError
        If the machine or cluster has too little memory for a tissue.

    See Also
    --------
    rank : Rank genes for a gene set.
    enrich : Test gene sets for over-representation among the genes that a run found.

    Examples
    --------
    >>> import distfish
    >>> data = distfish.simulate(tissues=2, silent=0, genes=2000)
    >>> gene_sets = {"module": data.bait, "others": [f"G{n:04}" for n in range(1, 21)]}
    >>> results = distfish.annotate(data.tissues, genes=data.planted[0], gene_sets=gene_sets)
    >>> results.annotations["gene_set"].tolist()
    ['module', 'others']
    """
    return _run_registered_analysis("annotate", matrix, options)
