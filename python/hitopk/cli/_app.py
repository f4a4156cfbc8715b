"""The command line. Each command's module is imported only when that command runs."""

import os
import signal
import sys
import warnings
from importlib import import_module

import click

import hitopk
from hitopk._utils.dependencies import needing_dependencies
from hitopk.cli._command import Command
from hitopk.cli._console import say
from hitopk.cli._options import with_flags

COMMANDS = (
    "fit",
    "predict",
    "evaluate",
    "compare",
    "audit",
    "serve",
    "export",
    "decode",
    "info",
    "demo",
)
_STOPS = [
    stop for stop in signal.Signals if stop.name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> Command | None:
        if cmd_name not in COMMANDS:
            return None
        return Command(getattr(import_module(f"hitopk.cli._{cmd_name}"), cmd_name))


@click.group("hitopk", cls=_Commands, context_settings={"max_content_width": 100})
@click.version_option(hitopk.__version__, message="hitopk %(version)s")
def app() -> None:
    """Suggest the K classes of a taxonomy with the lowest expected hierarchical loss.

    A plain top-K spends its slots on siblings. Algorithm K-H picks the K that are best together,
    where a near miss costs less than a far one.
    """


def run(arguments: list[str] | None) -> None:
    """Do the work of `main`."""
    # As an exception, a request to stop unwinds, and so removes a half-written file.
    stops = [stop for stop in _STOPS if signal.getsignal(stop) == signal.SIG_DFL]  # Mind nohup.
    for stop in stops:
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    usual_hook, sys.unraisablehook = sys.unraisablehook, _stop_again
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), needing_dependencies("this command"):
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: say("Warning", with_flags(message))
            sys.exit(app(arguments, prog_name="hitopk", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except OSError as error:
        say("Error", f"{error.filename}: {error.strerror}" if error.filename else error)
        sys.exit(1)
    except (ValueError, ModuleNotFoundError, MemoryError) as error:
        say("Error", with_flags(error) or "there is not enough memory")
        sys.exit(1)
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)
        sys.unraisablehook = usual_hook


def _stop_again(ignored: "sys.UnraisableHookArgs") -> None:
    """Send again a signal whose exception Python dropped, as it does in any `__del__`."""
    from threading import Timer

    if isinstance(error := ignored.exc_value, KeyboardInterrupt):
        number: int = signal.SIGINT
    elif isinstance(error, SystemExit) and isinstance(error.code, int) and error.code > 128:
        number = error.code - 128
    else:
        return sys.__unraisablehook__(ignored)
    Timer(0.01, os.kill, (os.getpid(), number)).start()
