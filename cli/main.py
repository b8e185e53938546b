"""The entry point of `rl`, which registers the commands."""

import gc
import sys
from contextlib import suppress
from typing import Annotated

import typer

from ..core.errors import RunError
from ..core.usercode import global_random
from .commands.arena import arena
from .commands.check import check
from .commands.collect import collect
from .commands.compare import compare
from .commands.evaluate import evaluate
from .commands.export import export
from .commands.play import play
from .commands.resume import resume
from .commands.runs import runs
from .commands.schema import schema
from .commands.shipped import presets, suites
from .commands.sweep import sweep
from .commands.train import train
from .flags import CommandWithHints
from .terminal.output import Output, cannot_write, notify, reserving_stdout

app = typer.Typer(
    help="Train, evaluate and compare DQN variants from a YAML file.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"rlrun {version('rlrun')}", flush=True)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


for function in (
    train,
    evaluate,
    resume,
    sweep,
    runs,
    compare,
    export,
    collect,
    play,
    arena,
    check,
    presets,
    suites,
    schema,
):
    app.command("eval" if function is evaluate else None, cls=CommandWithHints)(function)


def main() -> None:
    gc.set_threshold(100_000)  # At the default of 700, imports keep searching in vain for cycles.
    global_random.claim()
    with reserving_stdout():
        try:
            app(prog_name="rl")
        except SystemExit as end:
            # Typer reports a wrong argument itself, before any command runs, and exits while handling it.
            usage_error = getattr(end.__context__, "format_message", None)
            if usage_error and "--json" in sys.argv:
                with suppress(RunError):
                    Output(sys.stdout, as_json=True).result({"error": usage_error(), "exit_code": end.code})
            raise
        except OSError as error:  # The help and the version are printed outside any command.
            notify(f"error: {cannot_write(error)}")
            sys.exit(1)
