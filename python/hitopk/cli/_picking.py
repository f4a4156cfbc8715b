"""What `predict` and `decode` have in common: from batches of rows to written picks."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hitopk._decoder import Decoder
from hitopk._topk import TopK
from hitopk.cli._console import progress
from hitopk.io import PickWriter, Row, open_output


class Picking(NamedTuple):
    """Which picks to make, and where to write them."""

    k: int
    method: Any
    min_reward: float | None
    output: Path | None
    form: str

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of `topk`."""
        return {"method": self.method, "min_reward": self.min_reward}

    def write(
        self,
        batches: Iterable[tuple[Sequence[Row], TopK]],
        columns: Sequence[str],
        decoder: Decoder,
        **extras: Any,
    ) -> None:
        """Write every batch. Progress would garble rows that go to the same terminal."""
        shown = self.output is not None or not sys.stdout.isatty()
        with open_output(self.output) as stream, progress("Picking", shown=shown) as count:
            writer = PickWriter(stream, self.form, columns, decoder, self.k, **extras)
            for rows, top in batches:
                writer.write(rows, top)
                count(len(rows))
            writer.finish()
