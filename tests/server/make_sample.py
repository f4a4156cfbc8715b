"""Writes the sample of the store's current version, with what it exports.

Run it once, as that version is released: `python -m tests.server.make_sample`.
"""

import csv
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from hitopk.server import export_picks
from hitopk.server._schema import VERSION
from tests.server.test_store import MUG, open_client, pick
from tests.tables import shop, write_csv

if __name__ == "__main__":
    store = Path(__file__).with_name(f"store-{VERSION}.db")
    model = Path(__file__).parents[1] / "serving/v3/table.safetensors"
    with TemporaryDirectory() as folder:
        table, output, exports = Path(folder, "new.csv"), Path(folder, "out.csv"), []
        write_csv(table, shop(4)[0])
        with open_client(model, store, review=table) as client:
            client.post("/picks", json=pick("first", "tasse à café", shown=[MUG], by="a"))
            for action, more in [("skip", {}), ("accept", {"label": MUG})]:
                number = client.post("/review/next", json={"by": "b"}).json()["row"]["number"]
                client.post(f"/review/{action}", json={"by": "b", "number": number} | more)
        for review in (None, table):
            export_picks(store, output, review=review)
            exports.append(list(csv.DictReader(output.read_text("utf-8").splitlines())))
    store.with_suffix(".json").write_text(json.dumps(exports) + "\n")
