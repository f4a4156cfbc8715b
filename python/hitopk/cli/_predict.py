"""`hitopk predict`: from a saved model and a table to picks."""

import sys
from pathlib import Path

from hitopk.cli._picking import Picking
from hitopk.cli._saved import SavedModel
from hitopk.io._score_files import batch_size
from hitopk.io._source import STDIN
from hitopk.io._table import Reading, open_table


def run(model: SavedModel, path: Path, reading: Reading, picking: Picking) -> None:
    """Write each row with its picks, a batch at a time."""
    one_text = list(model.kinds.values()) == ["text"]
    with open_table(path, list(model.kinds), reading, bare_lines=one_text) as table:
        typed = one_text and str(path) == STDIN and sys.stdin.isatty()
        size = 1 if typed else batch_size(len(model.decoder.classes))
        features = model.reader(table, reading)
        batches = ((rows, model.inputs(features, rows)) for rows in table.batches(size))
        picking.write(batches, model.picker(), table.file, table.columns)
