"""The kernels in numba, equal to their numpy twins to the bit.

Indices that come from a table are cast to unsigned, which spares numba's test for negative indices. numba widens
arithmetic to 64 bits; casting a result to int32 both wraps it as numpy does and lets the loop use 32-bit lanes.
"""
