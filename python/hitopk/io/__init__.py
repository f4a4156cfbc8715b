"""Reads taxonomies as their publishers ship them."""

from hitopk.io._classes import read_classes
from hitopk.io._labels import NodeFinder
from hitopk.io._names import Names, fold, nearest, some, tidy, unify
from hitopk.io._nodes import check_path, path_label, split_names
from hitopk.io._numbers import NumberReader
from hitopk.io._output import open_output, output_format
from hitopk.io._records import Row
from hitopk.io._score_files import ScoreFile, batch_size, open_scores
from hitopk.io._source import STDIN, warn
from hitopk.io._table import Reading, Table, find_column, open_table
from hitopk.io._taxonomy_file import (
    TaxonomyFile,
    read_descriptions,
    read_taxonomy,
    read_taxonomy_file,
)

# The other names are for hitopk's own packages, and may change.
__all__ = ["read_descriptions", "read_taxonomy"]
