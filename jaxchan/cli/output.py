"""Reports on the terminal."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxchan.report.content import Report, Table


def show_report(report: "Report", out: Path | None = None) -> None:
    """Print the tables, then the answer, which is then the last thing on the screen."""
    print(f"{report.title} ({'simulated' if report.simulated else 'measured'} data)\n")
    for table in report.tables:
        show_table(table)
    print(*report.notes, report.answer, sep="\n")
    if out is not None:
        print(f"\nReport: {out / 'report.html'}")


def show_table(table: "Table") -> None:
    """Print a table. Entries are never cut short or read as markup."""
    from rich import box, console
    from rich import table as rich_table

    from jaxchan.report.content import cell

    grid = rich_table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, column in enumerate(table.columns):
        grid.add_column(column, justify="right" if index else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(cell, row))
    width = None if sys.stdout.isatty() else 240
    print(table.title)
    console.Console(markup=False, emoji=False, highlight=False, width=width).print(grid)
    print(f"{table.note}\n" if table.note else "")


def show_json(value: Any) -> None:
    from jaxchan.store.folder import to_json

    print(to_json(value), end="")
