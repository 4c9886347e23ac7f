"""`fernmark bench`: this machine's speed, with numpy alone. tools/benchmarks builds on it."""
