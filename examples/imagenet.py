"""Decodes a pretrained ImageNet model's logits over WordNet.

    pip install timm scikit-image
    python examples/imagenet.py imagenet1k-tree.txt imagenet_class_index.json

docs/imagenet.md says where the two files come from.
"""

import json
import sys
from pathlib import Path

import skimage.data
import timm
import torch
from PIL import Image
from sklearn.datasets import load_sample_image

from hitopk import Decoder, Taxonomy

edges_file, index_file = map(Path, sys.argv[1:])
index = json.loads(index_file.read_text())
names = dict(index[str(column)] for column in range(len(index)))  # Synset to name, by column.
taxonomy = Taxonomy.from_edges(line.split() for line in edges_file.read_text().splitlines())
decoder = Decoder(taxonomy, classes=list(names))

photos = {name: load_sample_image(f"{name}.jpg") for name in ("china", "flower")}
photos |= {name: getattr(skimage.data, name)() for name in ("chelsea", "coffee", "rocket")}
model = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
with torch.no_grad():
    logits = model(torch.stack([prepare(Image.fromarray(photo)) for photo in photos.values()]))

best = decoder.topk(logits, k=3, logits=True)
plain = decoder.topk(logits, k=3, logits=True, method="k_only")

print("| photograph | K-H | expected loss | plain top-3 | expected loss |\n|---|---|--:|---|--:|")
for row, photo in enumerate(photos):
    cells = [
        f"{', '.join(names[synset] for synset in top.labels[row])} | {top.expected_loss[row]:.4f}"
        for top in (best, plain)
    ]
    print(f"| {photo} | {' | '.join(cells)} |")
