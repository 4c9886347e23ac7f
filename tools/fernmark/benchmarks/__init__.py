"""The measurements behind every figure in the docs. Each suite is a module with `measure(bench)`."""
