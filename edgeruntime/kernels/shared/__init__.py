"""What both backends use: layouts, tables, and arithmetic on single numbers. Nothing here imports numba."""
