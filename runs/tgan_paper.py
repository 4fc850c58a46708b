"""Run the T-GAN paper's experiment as a tracked study."""

import argparse
from pathlib import Path

from jaxchan.cli.output import show_report
from jaxchan.workflows.channel_study import study_channel

CONFIG = Path(__file__).resolve().parents[1] / "configs" / "tgan_paper.toml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="measurements, in place of the simulated corridor")
    parser.add_argument("--out", type=Path, default=Path("results/tgan-paper"))
    parser.add_argument("--config", type=Path, default=CONFIG)
    parser.add_argument("--seed", type=int)
    options = parser.parse_args()
    study = study_channel(
        options.files or None, options.out, config=options.config, seed=options.seed
    )
    show_report(study.report, options.out)


if __name__ == "__main__":
    main()
