"""The `jaxchan` program: what holds for the whole process, and how failures end it."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from jaxchan import __version__
from jaxchan.cli import channel, general, inspect, link, link_study  # noqa: F401 (their commands)
from jaxchan.cli.apps import root
from jaxchan.errors import JaxchanError


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"jaxchan {__version__}")
        raise typer.Exit


@root.callback()
def _begin(
    distributed: Annotated[
        bool, typer.Option("--distributed", help="Join the other tasks of a Slurm or MPI job.")
    ] = False,
    coordinator: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Join by hand, at process 0's address.")
    ] = None,
    processes: Annotated[int | None, typer.Option(help="With --coordinator: how many.")] = None,
    process_id: Annotated[int | None, typer.Option(help="With --coordinator: which.")] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jaxchan")
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if distributed or coordinator:
        from jaxchan.training.devices import join

        join(coordinator, processes, process_id)


def _unless_late_read(problem: "sys.UnraisableHookArgs") -> None:
    """When one array of a damaged model fails, Orbax's other reads end on its closed event loop."""
    if str(problem.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(problem)


def main() -> None:
    """Run a command. A failure that the user can mend is one paragraph, with no traceback."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's Ctrl-C
    sys.unraisablehook = _unless_late_read
    try:
        root(prog_name="jaxchan")
    except (JaxchanError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError as error:
        sys.exit(f"Error: not enough memory. {error}")
