"""Oscilloscope makers' own binary files, through the optional RigolWFM."""

from pathlib import Path

from jaxchan.errors import InputError
from jaxchan.files.contents import Contents, gather
from jaxchan.files.formats.raw import ADVICE
from jaxchan.files.limits import MAX_VALUES, check_limit

SUFFIXES = (".bin", ".hdr", ".isf", ".trc", ".wfm")


def read(path: Path) -> Contents:
    """Every channel that was switched on, in volts."""
    try:
        from RigolWFM import wfm
    except ImportError:
        raise InputError(
            f"{path} may be an oscilloscope's own format, which needs the optional library: "
            f"pip install RigolWFM. {ADVICE}"
        ) from None
    check_limit(path, path.stat().st_size, 2 * MAX_VALUES, "bytes")
    try:
        model = wfm.detect_model(str(path))
    except wfm.Parse_WFM_Error:
        raise InputError(f"{path} is in no oscilloscope format that is known. {ADVICE}") from None
    waveform = wfm.Wfm.from_file(str(path), "auto")
    values: dict[str, object] = {}
    for channel in waveform.channels:
        if channel.volts is not None:
            name = channel.name.replace(" ", "")
            values |= {name: channel.volts, f"{name}.dt": float(f"{channel.seconds_per_point:.7g}")}
    return gather(path, f"{waveform.header_name or model} waveform", values)
