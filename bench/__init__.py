"""Measures Cloche against its targets and its peers. docs/benchmarks.md has the method."""
