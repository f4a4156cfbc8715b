"""Made-up texts whose words only hint at their classes, so that a model often errs."""

import numpy as np

CLASSES = [f"{group} > {group}{item}" for group in "abcd" for item in "uvwxyz"]


def noisy_texts(count, seed=0):
    """Return texts and labels. A text has words of its class, of its group and of any class."""
    words = np.random.default_rng(0).choice(list("bcdfghklmnprstaeiou"), (len(CLASSES), 30, 6))
    rng = np.random.default_rng(seed + 1)
    codes = rng.integers(len(CLASSES), size=count)
    siblings = codes // 6 * 6 + rng.integers(6, size=(4, count))
    others = rng.integers(len(CLASSES), size=(4, count))
    sources = np.choose(rng.choice(3, (4, count), p=[0.25, 0.25, 0.5]), [codes, siblings, others])
    chosen = words[sources.T, rng.integers(30, size=(count, 4))]
    return [" ".join(map("".join, row)) for row in chosen], [CLASSES[code] for code in codes]
