"""The command line. Commands import the rest of xref only once their arguments are in order."""

import os
import sys

import typer

from xref import __version__
from xref.cli import audit, check, compare, doctor, golden, ops, run, shrink, sweep, ulp
from xref.cli.output import complain
from xref.errors import XrefError

app = typer.Typer(
    help="Can I trust this reference? Runs an operator in NumPy, PyTorch, TensorFlow and JAX, "
    "judges each against an exact answer, and says which to take the golden from.",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (compare.compare, run.run, golden.golden, audit.audit, check.check):
    app.command()(command)
for command in (sweep.sweep, sweep.report, sweep.merge, sweep.accept, shrink.shrink, ulp.ulp):
    app.command()(command)
for command in (ops.ops, doctor.doctor):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context,
    version: bool = typer.Option(False, "--version", help="Print the version and exit."),
) -> None:
    if version:
        print(f"xref {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())
        raise typer.Exit(2)


def main() -> None:
    try:
        code = app(prog_name="xref", standalone_mode=False)
        sys.stdout.flush()
    except XrefError as error:
        complain(str(error))
        code = 2
    except typer.TyperException as error:
        complain(error.format_message())
        code = 2
    except (KeyboardInterrupt, typer.Abort):
        code = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 141
    sys.exit(code)
