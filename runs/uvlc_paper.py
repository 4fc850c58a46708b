"""Run the UVLC paper's experiment as a tracked study."""

from argparse import ArgumentParser
from pathlib import Path

from jaxchan.cli.output import show_report
from jaxchan.workflows.link_study import study_link

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("link", nargs="?", help="a link file, in place of the simulated link")
    parser.add_argument("--out", type=Path, default="results/uvlc-paper")
    parser.add_argument("--config", default=Path(__file__).parents[1] / "configs/uvlc_paper.toml")
    parser.add_argument("--seed", type=int)
    given = parser.parse_args()
    show_report(
        study_link(given.link, given.out, config=given.config, seed=given.seed).report, given.out
    )
