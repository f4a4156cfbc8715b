"""Every figure of the manual. `python -m benches --help` says how to run them.

A benchmark is a module here, and a section of docs/benchmarks.md. Pytest runs its `bench_*`
functions, whose parameters cut it into pieces that `-k` selects. They take the fixtures of
conftest.py: `report` for figures, `race` for timings and `folder` for files. Sizes go through
`harness.sized`, and a new data file gets a tiny twin in made_up.py, for the smoke run.
"""
