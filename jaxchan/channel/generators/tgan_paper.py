"""`tgan-paper`: the paper's T-GAN. Both networks of `gan` are fine-tuned on the measurements."""

import jax

from jaxchan.channel.generators.gan import fit as pretrain
from jaxchan.channel.paper_gan import PaperSettings, min_max_db, sample, scale, train_networks
from jaxchan.channel.profiles import Profiles
from jaxchan.training.model import Fitted, Model
from jaxchan.training.monitor import SILENT, Monitor

__all__ = ["fit", "pretrain", "sample"]


def fit(
    key: jax.Array,
    profiles: Profiles,
    settings: PaperSettings,
    source: Model | None = None,
    monitor: Monitor = SILENT,
) -> Fitted:
    """Fine-tune `source`. Without one, pre-train first."""
    pretrain_key, key = jax.random.split(key)
    if source is None:
        source = pretrain(
            pretrain_key, profiles, settings, monitor=monitor.within("pretrain")
        ).model
    rows, epochs = scale(profiles.pdps, min_max_db(profiles.pdps)), settings.finetune_epochs
    return train_networks(key, "tgan-paper", rows, profiles, settings, epochs, source, monitor)
