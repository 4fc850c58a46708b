"""Commands that belong to neither job."""

from typing import Annotated

from typer import Option

from jaxchan.cli.apps import root


@root.command()
def ui(port: Annotated[int, Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000) -> None:
    """Open MLflow's UI on this store."""
    from jaxchan.workflows.ui import open_ui

    open_ui(port)
