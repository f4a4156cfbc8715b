"""Compiles a fitted scikit-learn pipeline, and checks the result against it."""
