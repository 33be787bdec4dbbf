"""Benchmarks and long checks. Each module says what it shows, and runs with `python -m bench.NAME`."""
