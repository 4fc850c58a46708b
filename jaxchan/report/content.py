"""What a report says, apart from how a page or a terminal shows it."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Table(NamedTuple):
    """Rows of text and numbers."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""


class Chart(NamedTuple):
    """A figure, which is saved as PNG and PDF with its numbers as CSV."""

    name: str
    """The stem of its files. Never a user's text."""
    caption: str
    draw: Callable[["Figure"], None]
    numbers: Sequence[Mapping[str, Any]]
    """What is drawn, one row a point."""
    size_in: tuple[float, float] = (6.4, 4.0)


class Report(NamedTuple):
    """An answer, then the evidence for it."""

    title: str
    answer: str
    """Which method, how good and how sure, in a few sentences."""
    simulated: bool
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    notes: Sequence[str] = ()


def cell(value: Any) -> str:
    """A table's entry as text.

    >>> [cell(x) for x in (51200, 0.0021, 0.25, 438.2, 3500.0, None, True, "qam64")]
    ['51,200', '2.10e-03', '0.25', '438', '3,500', '-', 'yes', 'qam64']
    """
    if value is None or value != value:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if not isinstance(value, Real):
        return str(value)
    number = float(value)
    if 0 < abs(number) < 0.1:
        return f"{number:.2e}"
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
