"""Reruns the manual's figures, and prints them as Markdown.

Other options go to pytest:
  -k WORDS               run only the pieces whose names match; --co lists them
  --keep FOLDER          keep fitted models and pictures there, and reuse them
  --no-peers             time hitopk alone
  --benchmark-json FILE  save the raw times, by contender under each piece's "extra_info"
"""

import argparse
import os
import subprocess
import sys
import tempfile
from itertools import takewhile
from pathlib import Path

from benches.beside import compare
from benches.made_up import write_data

HERE = Path(__file__).parent
NAMES = sorted(path.stem for path in HERE.glob("*.py") if "\ndef bench_" in path.read_text("utf-8"))


def main():
    parser = argparse.ArgumentParser(
        "python -m benches",
        usage="%(prog)s [NAME ...] [options]",
        description=__doc__,
        epilog=f"The names, which all run by default:\n  {' '.join(NAMES)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--smoke", action="store_true", help="run on tiny, made-up data")
    parser.add_argument(
        "--beside", type=Path, metavar="SITE", help="compare times with the hitopk in this folder"
    )
    parser.add_argument(
        "--save", type=Path, metavar="FILE", help="with --beside, save the raw times"
    )
    names = list(takewhile(lambda word: not word.startswith("-"), sys.argv[1:]))
    if unknown := sorted(set(names) - set(NAMES)):
        parser.error(f"no benchmark is called {unknown[0]!r}")
    args, rest = parser.parse_known_args(sys.argv[1 + len(names) :])
    if args.beside and not (args.beside / "hitopk").is_dir():
        parser.error(f"{args.beside} holds no hitopk. Fill it with pip install --target.")
    command = [sys.executable, "-m", "pytest", "-c", HERE / "pytest.ini"]
    command += [HERE / f"{name}.py" for name in names or NAMES]

    with tempfile.TemporaryDirectory() as name:
        scratch, environment = Path(name), dict(os.environ)
        if args.smoke:
            write_data(scratch / "data")
            environment |= {"HITOPK_SMOKE": "1", "HITOPK_DATA": str(scratch / "data")}
        if args.beside:
            command += [f"--keep={scratch}", *rest]
            return compare(command, environment, args.beside, scratch, args.save)
        return subprocess.run([*command, *rest], env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
