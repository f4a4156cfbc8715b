"""Decodes a pretrained ImageNet model's logits over WordNet.

    pip install scikit-image torch torchvision transformers
    python examples/imagenet.py wordnet.parent-child.mintree.txt imagenet_class_index.json

Both files are in the ILSVRC folder of https://github.com/cvjena/semantic-embeddings: Barz and
Denzler's tree over Princeton's WordNet, and the synset of each column. The loss is the height of
the lowest common ancestor, from 0 to 18, as the model expects it: the photographs have no labels.

Where the model is unsure, K-H drops a near twin for a class that stands in for a whole uncovered
branch. That pick can look odd on its own; `min_reward` leaves out picks that save little.
"""

import json
import sys
from pathlib import Path

import skimage.data
import torch
from sklearn.datasets import load_sample_image
from transformers import AutoImageProcessor, AutoModelForImageClassification

from hitopk import Decoder, Taxonomy

edges_file, index_file = map(Path, sys.argv[1:])
index = json.loads(index_file.read_text())
names = dict(index[str(column)] for column in range(len(index)))  # Synset to name, by column.
taxonomy = Taxonomy.from_edges(line.split() for line in edges_file.read_text().splitlines())
decoder = Decoder(taxonomy, classes=list(names), weights="height")

photos = {name: load_sample_image(f"{name}.jpg") for name in ("china", "flower")}
photos |= {
    name: getattr(skimage.data, name)() for name in ("astronaut", "chelsea", "coffee", "rocket")
}
checkpoint = "google/vit-base-patch16-224"
model = AutoModelForImageClassification.from_pretrained(checkpoint)
prepare = AutoImageProcessor.from_pretrained(checkpoint)
with torch.no_grad():
    logits = model(
        **prepare([photo.copy() for photo in photos.values()], return_tensors="pt")
    ).logits

best = decoder.topk(logits, k=3, logits=True)
plain = decoder.topk(logits, k=3, logits=True, method="k_only")

print("| photograph | K-H | expected loss | plain top-3 | expected loss |\n|---|---|--:|---|--:|")
for row, photo in enumerate(photos):
    cells = [
        f"{', '.join(names[synset] for synset in top.labels[row])} | {top.expected_loss[row]:.2f}"
        for top in (best, plain)
    ]
    print(f"| {photo} | {' | '.join(cells)} |")
