"""SplitMix64 (Steele et al. 2014): a random generator that is cheap to seed for every round.

A generator's `state` is a uint64 array of shape (1,).
"""

import numpy as np

from distfish.analyses.jit import compile_inline

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


@compile_inline
def _hash_bits(bits: np.uint64) -> np.uint64:
    """Return SplitMix64's output function of `bits`."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compile_inline
def reseed_state(state: np.ndarray, seed: int, index: int) -> None:
    """Set `state` to the start of the random sequence that `seed` and `index` identify."""
    state[0] = _hash_bits(np.uint64(seed) + _hash_bits(np.uint64(index) * _INCREMENT))


@compile_inline
def draw_uniform(state: np.ndarray) -> float:
    """Advance `state`, and return a uniform random number in [0, 1)."""
    state[0] += _INCREMENT
    return float(np.int64(_hash_bits(state[0]) >> np.uint64(11))) * 2.0**-53
