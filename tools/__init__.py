"""The `fernmark` command: converters, reports and benchmarks."""
