"""Every equalizer by name. A new one is a module that meets `Equalizer`, and a line here."""

from jaxchan.errors import InputError
from jaxchan.link.equalizers import auto, detector, linear, lms_volterra, network, volterra
from jaxchan.link.equalizers.interface import Equalizer

EQUALIZERS: dict[str, Equalizer] = {
    "auto": auto,
    "linear": linear,
    "volterra": volterra,
    "lms-volterra": lms_volterra,
    "network": network,
    "detector": detector,
}


def equalizer(name: str) -> Equalizer:
    """The equalizer of a model's `method`."""
    if name not in EQUALIZERS:
        raise InputError(f"Unknown equalizer '{name}'. This jaxchan has {', '.join(EQUALIZERS)}.")
    return EQUALIZERS[name]
