"""The fixed-point detector and cascade: numpy kernels and their numba twins."""
