"""Random numbers for kernels: pure functions of a key and a counter, so threads and batches change none."""

import numpy as np

from drive_il.compute.kernel import helper


@helper
def mix(key: int, counter: int) -> int:
    """31 well-mixed bits, fit to be another key. The finaliser is SplitMix64's."""
    bits = np.uint64(key) * np.uint64(0xD1342543DE82EF95) + np.uint64(counter) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(33))  # type: ignore[return-value]


@helper
def uniform(key: int, counter: int) -> float:
    """In [0, 1)."""
    return mix(key, counter) / 2147483648.0
