"""Draws docs/images/picks.png: one job title's probabilities on the tree of occupations.

    python examples/picks_image.py commands/jobs.hitopk "Research Scientist"

`python -m benches commands -k fit --keep .` makes commands/jobs.hitopk, from O*NET's job titles.
"""

import sys
from pathlib import Path

import hitopk
from hitopk.report import plot_picks


def main(model_file, title):
    model = hitopk.load(model_file)
    ax = plot_picks(model.predict_proba(title), 3, decoder=model.decoder)
    ax.set_title(f"Three occupations for “{title}”", x=0.01, ha="left", fontsize=11, weight="bold")
    ax.figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "picks.png", dpi=120)


if __name__ == "__main__":
    main(*sys.argv[1:])
