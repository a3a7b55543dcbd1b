"""The files that `process`, `run --out` and `demo` write."""
