"""The commands and their arguments. Each imports its work when it runs, so help is quick."""

import signal
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import hitopk
from hitopk.cli import _options as opt
from hitopk.cli._console import check_output, say
from hitopk.io import Reading

if TYPE_CHECKING:
    from hitopk.cli._picking import Picking

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Model = Annotated[Path, Argument(help="A file that `hitopk fit` or `model.save` wrote.")]
Columns = list[str] | None


def _version(asked: bool) -> None:
    if asked:
        print(f"hitopk {hitopk.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Suggest the K classes of a taxonomy with the lowest expected hierarchical loss."""


@app.command()
def fit(
    table: Annotated[Path, Argument(help="Labelled rows: CSV, TSV, xlsx, Parquet or JSON Lines.")],
    label: Annotated[
        list[str],
        Option(
            metavar="COLUMN",
            help="A column of paths, or of ids with --taxonomy. Or repeat it for each level.",
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", help="Where to write the model.")],
    text: Annotated[
        Columns, Option(metavar="COLUMN", help="A column of text. Repeat it for more.")
    ] = None,
    category: Annotated[Columns, Option(metavar="COLUMN", help="A column of categories.")] = None,
    number: Annotated[Columns, Option(metavar="COLUMN", help="A column of numbers.")] = None,
    taxonomy: Annotated[Path | None, Option(help="The file that the labels are ids of.")] = None,
    costs: opt.Costs = None,
    k: Annotated[
        int, Option("-k", min=1, metavar="K", help="The number of picks in the comparison.")
    ] = 5,
    holdout: Annotated[
        float,
        Option(min=0, max=0.5, metavar="SHARE", help="Rows held out to compare on. 0 skips that."),
    ] = 0.2,
    jobs: Annotated[
        int | None,
        Option(
            min=1, metavar="N", help="How many cores to train on. By default all, on large data."
        ),
    ] = None,
    sep: opt.Sep = ">",
    layout: opt.Layout = None,
    layout_column: opt.LayoutColumns = None,
    taxonomy_sheet: opt.TaxonomySheet = None,
    taxonomy_encoding: opt.TaxonomyEncoding = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    decimal: opt.Decimal = None,
) -> None:
    """Train a model on labelled rows, and compare K-H with the plain top-K."""
    check_output(output, table, taxonomy)
    if taxonomy is None and (layout or layout_column or taxonomy_sheet or taxonomy_encoding):
        raise ValueError("--layout and the like describe a taxonomy's file, so pass --taxonomy")
    from hitopk.cli._fit import Training, run

    features = {"text": text or [], "category": category or [], "number": number or []}
    saved = Reading(taxonomy_encoding, taxonomy_sheet)
    tree = _read_taxonomy(taxonomy, saved, layout, layout_column, sep) if taxonomy else None
    training = Training(tree, sep, opt.parse_costs(costs), k, holdout, jobs)
    run(table, Reading(encoding, sheet, decimal), features, label, training, output)


@app.command()
def predict(
    model: Model,
    table: Annotated[
        Path, Argument(help="The rows. By default standard input: a table, or one text a line.")
    ] = Path("-"),
    k: opt.K = 5,
    output: opt.Output = None,
    form: opt.Formats = None,
    costs: opt.Costs = None,
    min_reward: opt.MinReward = None,
    method: opt.Methods = opt.Method.kh,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    decimal: opt.Decimal = None,
) -> None:
    """Write each row of a table again, with its K picks."""
    check_output(output, model, table, streams=True)
    from hitopk.cli._predict import run

    picking = _picking(k, method, min_reward, output, form)
    run(model, table, Reading(encoding, sheet, decimal), opt.parse_costs(costs), picking)


@app.command()
def evaluate(
    model: Model,
    table: Annotated[Path, Argument(help="Labelled rows that the model was not trained on.")],
    k: opt.K = 5,
    report: Annotated[Path | None, Option(help="Where to write a report, as HTML.")] = None,
    label: Annotated[
        Columns,
        Option(
            metavar="COLUMN",
            help="As in `fit`. By default, the columns that the model was fitted on.",
        ),
    ] = None,
    costs: opt.Costs = None,
    min_reward: opt.MinReward = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    decimal: opt.Decimal = None,
) -> None:
    """Score K-H and its baselines on labelled rows."""
    check_output(report, model, table)
    from hitopk.cli._evaluate import run

    reading = Reading(encoding, sheet, decimal)
    run(model, table, reading, label or [], opt.parse_costs(costs), k, min_reward, report)


@app.command()
def decode(
    scores: Annotated[
        Path, Argument(help="Any model's probabilities, a column per class: .npy, .npz or a table.")
    ],
    taxonomy: Annotated[Path, Option(help="The taxonomy's file, as its publisher ships it.")],
    classes: Annotated[
        Path | None, Option(help="The class of each column, in order, unless a header names them.")
    ] = None,
    k: opt.K = 5,
    logits: Annotated[bool, Option("--logits", help="Take each row's softmax first.")] = False,
    dag: Annotated[
        bool, Option("--dag", help="Let a node have several parents, and write each row's gap.")
    ] = False,
    output: opt.Output = None,
    form: opt.Formats = None,
    costs: opt.Costs = None,
    min_reward: opt.MinReward = None,
    method: opt.Methods = opt.Method.kh,
    sep: opt.Sep = ">",
    layout: opt.Layout = None,
    layout_column: opt.LayoutColumns = None,
    taxonomy_sheet: opt.TaxonomySheet = None,
    taxonomy_encoding: opt.TaxonomyEncoding = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    decimal: opt.Decimal = None,
) -> None:
    """Turn another model's scores into K picks a row."""
    check_output(output, scores, taxonomy, classes, streams=True)
    from hitopk.cli._decode import run

    picking = _picking(k, method, min_reward, output, form)
    saved = Reading(taxonomy_encoding, taxonomy_sheet)
    tree = _read_taxonomy(taxonomy, saved, layout, layout_column, sep, dag)
    reading = Reading(encoding, sheet, decimal)
    run(scores, reading, tree, classes, opt.parse_costs(costs), picking, logits=logits, gap=dag)


@app.command()
def demo() -> None:
    """Train on a real taxonomy and show what K-H does."""
    from hitopk.cli._demo import run

    run()


def _picking(
    k: int, method: str, min_reward: float | None, output: Path | None, form: str | None
) -> "Picking":
    from hitopk.cli._picking import Picking
    from hitopk.io import output_format

    output = None if str(output) == "-" else output
    return Picking(k, str(method), min_reward, output, output_format(output, form))


def _read_taxonomy(
    path: Path, saved: Reading, layout: Any, columns: Columns, sep: str, dag: bool = False
) -> hitopk.Taxonomy:
    return hitopk.read_taxonomy(
        path,
        layout=layout,
        columns=columns or None,
        sep=sep,
        dag=dag,
        encoding=saved.encoding,
        sheet=saved.sheet,
    )


def main(arguments: list[str] | None = None) -> None:
    """Run the command line. A fault in the input ends it with one message and the status 1."""
    # As an exception, a request to stop unwinds, and so removes a half-written file.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: say("Warning", message)
            app(arguments, prog_name="hitopk")
    except OSError as error:
        say("Error", f"{error.filename}: {error.strerror}" if error.filename else error)
        sys.exit(1)
    except (ValueError, ModuleNotFoundError, MemoryError) as error:
        say("Error", str(error) or "there is not enough memory")
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, previous)
