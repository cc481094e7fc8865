"""GeneFishing in plain NumPy, SciPy and scikit-learn, sharing no code with the kernel."""

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.cluster import KMeans, kmeans_plusplus


def compute_laplacian(values, correlation="spearman"):
    """Return the normalized Laplacian of the absolute correlations among the rows of `values`."""
    values = rankdata(values, axis=1) if correlation == "spearman" else values
    metric = "cosine" if correlation == "cosine" else "correlation"
    affinity = np.abs(1 - cdist(values, values, metric))
    np.fill_diagonal(affinity, 0)
    scale = np.diag(affinity.sum(axis=1) ** -0.5)
    return np.eye(len(values)) - scale @ affinity @ scale


def compute_embedding(values, eigenvector_count=2, correlation="spearman"):
    """Return the Laplacian's first non-trivial eigenvectors, as columns."""
    return eigh(compute_laplacian(values, correlation))[1][:, 1 : eigenvector_count + 1]


def cluster_points(points, cluster_count, generator):
    """Return the k-means label of each row of `points`, from the best of ten starts."""

    def init_centres(points, cluster_count, random_state):
        # scikit-learn's default is greedy k-means++.
        return kmeans_plusplus(points, cluster_count, random_state=random_state, n_local_trials=1)[
            0
        ]

    seed = generator.integers(2**31)
    return KMeans(
        cluster_count, init=init_centres, n_init=10, tol=0, random_state=seed
    ).fit_predict(points)


def compute_capture_rates(
    values, bait_count, round_count, subpool_count, eigenvector_count=2, cluster_count=2, **options
):
    """Return each candidate's CFR. The first `bait_count` rows of `values` are the bait."""
    generator = np.random.default_rng(0)
    captures = np.zeros(len(values))
    for _ in range(round_count):
        for subpool in np.array_split(
            generator.permutation(range(bait_count, len(values))), subpool_count
        ):
            points = compute_embedding(
                values[np.r_[:bait_count, subpool]], eigenvector_count, **options
            )
            labels = cluster_points(points, cluster_count, generator)
            captures[subpool] += labels[bait_count:] == np.bincount(labels[:bait_count]).argmax()
    return captures[bait_count:] / round_count
