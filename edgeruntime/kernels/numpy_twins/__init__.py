"""The kernels in numpy: the reference for their numba twins, and what runs without numba."""
