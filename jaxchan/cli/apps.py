"""The tree of commands. The other modules of this package hang theirs on it."""

import typer


def _group(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,  # Rich would double the time that --help takes
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


root = _group("Channel models and equalizers from a few measurements, by transfer learning.")
channel = _group("Learn power delay profiles from a few sweeps, and draw new ones.")
link = _group("Equalize the captures of a link from few known symbols.")
root.add_typer(channel, name="channel")
root.add_typer(link, name="link")
