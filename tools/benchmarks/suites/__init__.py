"""Each suite has `measure(bench)`, which yields figures. `agreement` and `smoothing` are parts of other suites."""
