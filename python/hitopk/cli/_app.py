"""The command line. A command imports scikit-learn, SciPy or matplotlib only when it runs."""

import signal
import sys
import warnings
from typing import Annotated

import typer
from typer import Option

import hitopk
from hitopk._utils.dependencies import needing_dependencies
from hitopk.cli._console import say
from hitopk.cli._decode import decode
from hitopk.cli._demo import demo
from hitopk.cli._evaluate import evaluate
from hitopk.cli._fit import fit
from hitopk.cli._info import info
from hitopk.cli._options import with_flags
from hitopk.cli._predict import predict

_STOPS = [
    stop for stop in signal.Signals if stop.name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
]

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"hitopk {hitopk.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Suggest the K classes of a taxonomy with the lowest expected hierarchical loss.

    A plain top-K spends its slots on siblings. Algorithm K-H picks the K that are best together,
    where a near miss costs less than a far one.
    """


for command in (fit, predict, evaluate, decode, info, demo):
    app.command()(command)


def run(arguments: list[str] | None) -> None:
    """Do the work of `main`."""
    # As an exception, a request to stop unwinds, and so removes a half-written file.
    stops = [stop for stop in _STOPS if signal.getsignal(stop) == signal.SIG_DFL]  # Mind nohup.
    for stop in stops:
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), needing_dependencies("this command"):
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: say("Warning", with_flags(message))
            app(arguments, prog_name="hitopk")
    except OSError as error:
        say("Error", f"{error.filename}: {error.strerror}" if error.filename else error)
        sys.exit(1)
    except (ValueError, ModuleNotFoundError, MemoryError) as error:
        say("Error", with_flags(error) or "there is not enough memory")
        sys.exit(1)
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)
