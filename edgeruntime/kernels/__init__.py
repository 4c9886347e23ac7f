"""The integer loops: in numpy, and again in numba, equal to the bit. They check nothing and do no I/O."""
