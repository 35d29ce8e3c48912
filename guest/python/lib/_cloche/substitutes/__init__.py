"""Modules that the build puts in the standard library, for ones that WASI cannot have."""
