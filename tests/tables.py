"""A small shop's table, in which the text, the brand and the price each say something."""

import csv

import numpy as np

INPUTS = {"title": "text", "note": "text", "brand": "category", "price": "number"}
KINDS = {
    "Pets > Leash": ("leash", "ACME", 12),
    "Pets > Bowl": ("bowl", "Straße Co", 6),
    "Café > Beans": ("beans", "Brew", 30),
    "Café > Mug": ("mug", "7", 4),
}


def shop(count=160, seed=0):
    """Return rows as dicts, and their labels. Any cell may be missing or say nothing."""
    rng, rows, labels = np.random.default_rng(seed), [], []
    for number in range(count):
        label = list(KINDS)[number % len(KINDS)]
        word, brand, price = KINDS[label]
        filler, given = "".join(rng.choice(list("qwxyz"), 5)), rng.random(4) < 0.6
        cells = [word, f"nice {word}", brand, round(price * rng.lognormal(0, 0.3), 2)]
        row = {name: x if has else None for name, x, has in zip(INPUTS, cells, given, strict=True)}
        rows.append(row | {"title": f"{row['title'] or 'item'} {filler}"})
        labels.append(label)
    return rows, labels


def write_csv(path, rows, labels=None):
    """Write the rows, with their labels in the column "label"."""
    if labels is not None:
        rows = [row | {"label": label} for row, label in zip(rows, labels, strict=True)]
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
