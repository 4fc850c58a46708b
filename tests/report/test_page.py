import re

from jaxchan.cli.output import show_report
from jaxchan.report.content import Chart, Report, Table
from jaxchan.report.page import write_report
from jaxchan.report.style import plain

NAME = "=<b>[red]$x^$"


def draw(figure):
    axes = figure.subplots()
    axes.plot([1, 2], label=plain(NAME))
    axes.legend()


REPORT = Report(
    "A title",
    f"{NAME} wins.",
    simulated=True,
    tables=[Table("Scores", ["name", "BER"], [[NAME, 0.002]])],
    charts=[Chart("line", NAME, draw, [{"name": NAME, "y": 1}])],
)


def test_the_page_is_self_contained_and_names_stay_text(tmp_path):
    write_report(tmp_path, REPORT)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert page.index("simulated data") < page.index("wins.") < page.index("<table>")
    assert [source[:5] for source in re.findall(r'src="([^"]*)', page)] == ["data:"]
    assert (tmp_path / "figures/line.pdf").read_bytes().startswith(b"%PDF")
    assert "\n=" not in (tmp_path / "figures/line.csv").read_text(encoding="utf-8")


def test_the_terminal_shows_names_as_they_are(capsys):
    show_report(REPORT)
    assert capsys.readouterr().out.count(NAME) == 2
