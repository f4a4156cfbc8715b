"""A tiny twin of each data file, in its format, so that a smoke run needs no data."""

import csv
import gzip
import itertools
import lzma

import numpy as np

# Each node is named by its parent's name and one more digit.
PATHS = [(a, a + b, a + b + c) for a, b, c in itertools.product("123", "12", "12")]
EDGES = list(dict.fromkeys(edge for path in PATHS for edge in itertools.pairwise(("0", *path))))
DAG_EDGES = [*EDGES, ("2", "11"), ("31", "221")]
NODES = [tuple(node[:end] for end in range(1, len(node) + 1)) for _, node in EDGES]
ROWS = 20 * len(PATHS)


def write_data(folder):
    """Fill `folder` with the files that a smoke run reads."""
    rng = np.random.default_rng(0)
    paths = PATHS * (ROWS // len(PATHS))
    texts = [
        " ".join([*(f"w{n}" for n in rng.choice(p, 2)), f"x{rng.integers(99)}"]) for p in paths
    ]
    labelled = [(text, *path) for text, path in zip(texts, paths, strict=True)]
    numbers = rng.normal([[int(digit) for digit in path[-1]] for path in paths], 0.5).round(3)

    def write(name, rows, delimiter=","):
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        opener = {".gz": gzip.open, ".xz": lzma.open}.get(file.suffix, open)
        with opener(file, "wt", encoding="utf-8", newline="") as stream:
            csv.writer(stream, delimiter=delimiter).writerows(rows)

    write("taxonomies/imagenet1k-tree.txt", EDGES, " ")
    write("taxonomies/imagenet1k-is_a.txt", DAG_EDGES, " ")
    write("taxonomies/inat2021-edges.csv", EDGES)
    lines = [[f"{path[-1]} - {' > '.join(path)}"] for path in NODES]
    write("taxonomies/google-taxonomy-with-ids.en-US.txt", [["# version"], *lines])
    lines = [[f"{path[-1]} : {' > '.join(f'w{name}' for name in path)}"] for path in NODES]
    write("taxonomies/shopify-categories.txt", [["#"], ["#"], [], *lines])

    for name in ("onet-job-titles", "naics-index", "amazon-product-titles", "vacancy-titles"):
        rows = [(text, a, b, c, c) for text, a, b, c in labelled]
        write(f"text/{name}.csv.gz", [("text", "a", "b", "c", "d"), *rows])
    rows = [(text, "", "", " > ".join(path)) for text, *path in labelled]
    write("text/shop-offers.csv.gz", [("title", "description", "shop_category", "label"), *rows])
    splits = rng.choice(["train", "val", "test"], ROWS, p=[0.7, 0.1, 0.2])
    rows = [(text, a, b, split) for (text, a, b, _), split in zip(labelled, splits, strict=True)]
    write("text/clinc150.csv.gz", [("text", "domain", "intent", "split"), *rows])
    rows = [(a, f"{c}0{i % 99:02}", text, "", 6) for i, (text, a, _, c) in enumerate(labelled)]
    write("taxonomies/harmonized-system.csv", [("section", "hscode", "text", "", "level"), *rows])

    for stem, hierarchy, spell in [
        ("funcat/cellcycle_FUN", NODES, "/".join),
        ("go/eisen_GO", DAG_EDGES, lambda path: path[-1]),
    ]:
        header = [[f"@ATTRIBUTE x{column} numeric"] for column in range(numbers.shape[1])]
        first, *others = map("/".join, hierarchy)
        header += [[f"@ATTRIBUTE class hierarchical {first}", *others], ["@DATA"]]
        rows = [[*row, spell(path)] for row, path in zip(numbers, paths, strict=True)]
        for part, share in zip(
            ("train", "valid", "test"), np.split(np.array(rows), 3), strict=True
        ):
            write(f"{stem}.{part}.arff.xz", [*header, *share])

    for name, depth in [("wine", 0), ("glass", 0), ("letter", 1)]:
        noisy = rng.normal(numbers, 0.3).round(3)
        rows = [[*row, path[depth]] for row, path in zip(noisy, paths, strict=True)]
        write(f"uci/{name}.csv.gz", [("a", "b", "c", "class"), *rows])
