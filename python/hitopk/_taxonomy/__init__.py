"""The tree or DAG, its labels and its weights."""
