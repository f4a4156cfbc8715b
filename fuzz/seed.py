"""Seed the loader's corpus: `python fuzz/seed.py FOLDER`.

The seeds are the sample files with their Unicode tables cut short. Those tables
are most of a small model, and would take most of the mutations.
"""

import json
import sys
from pathlib import Path

from safetensors import safe_open

from hitopk.serving._format import pack
from hitopk.serving._model import load_to_describe

KEPT = 12

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for path in (Path(__file__).parents[1] / "tests/serving").glob("v*/*.safetensors"):
    with safe_open(path, "numpy") as file:
        model = json.loads(file.metadata()["model"])
        version = int(file.metadata()["format_version"])
        tensors = {name: file.get_tensor(name) for name in set(file.keys()) - {"checksum"}}
    for name, tensor in tensors.items():
        if name.endswith((".flag_starts", ".flags", ".unfolded")):
            tensors[name] = tensor[:KEPT]
        elif name.endswith(".folded.starts"):
            tensors[name] = tensor[: KEPT + 1]
            text = name.replace("starts", "text")
            tensors[text] = tensors[text][: tensors[name][-1]]
    (folder / path.name).write_bytes(pack(model, tensors, version))
    load_to_describe(folder / path.name)  # A seed must load.
