"""`gan-scratch`: the paper's GAN, trained only on the measured profiles."""

import jax

from jaxchan.channel.paper_gan import PaperSettings, min_max_db, sample, scale, train_networks
from jaxchan.channel.profiles import Profiles
from jaxchan.training.model import Fitted, Model
from jaxchan.training.monitor import SILENT, Monitor

__all__ = ["fit", "sample"]


def fit(
    key: jax.Array,
    profiles: Profiles,
    settings: PaperSettings,
    source: Model | None = None,
    monitor: Monitor = SILENT,
) -> Fitted:
    """Train new networks for as long as `tgan-paper` fine-tunes."""
    rows, epochs = scale(profiles.pdps, min_max_db(profiles.pdps)), settings.finetune_epochs
    return train_networks(key, "gan-scratch", rows, profiles, settings, epochs, None, monitor)
