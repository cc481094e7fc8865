import numpy as np

from distfish.analyses.common import coherence
from distfish.preparation.ranks import normalize_rows


def test_abundance_alone_does_not_make_a_bait_coherent():
    """The top 10% by expression share a factor; half of them (housekeeping) load more on it."""
    generator = np.random.default_rng(0)
    values = generator.normal(size=(8000, 100))
    order = np.arange(8000)
    housekeeping, module = order[7200::2], order[7201::40]
    factor = generator.normal(size=100)
    values[7200:] += 0.2 * factor
    values[housekeeping] += 0.06 * factor
    values[module] += 0.7 * generator.normal(size=100)
    random_baits = coherence.draw_random_baits(order.astype(str), order, 0)
    arrays = {"whitened": normalize_rows(values, "pearson"), "by_expression": order, **random_baits}

    def is_coherent(bait):
        return coherence.measure_bait_coherence(arrays, bait, 0)[1] <= coherence.MAX_P_VALUE

    housekeeping_baits = [generator.choice(housekeeping, 60, replace=False) for _ in range(20)]
    assert sum(map(is_coherent, housekeeping_baits)) <= 2
    assert is_coherent(module)
