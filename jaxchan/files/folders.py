"""Folders and globs to the data files in them."""

import glob
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from jaxchan.errors import InputError
from jaxchan.files.load import family
from jaxchan.files.names import listed

_PROSE = re.compile(r"readme|licen[cs]e|notes?\b", re.IGNORECASE)
_RAW = re.compile(r"|\.(raw|iq|cfile|[a-z]{1,2}(8|16|32|64))", re.IGNORECASE)


def expand(path: str | Path, apart: Collection[Path] = ()) -> list[Path]:
    """The file, or the files of a glob or a folder in natural order, less those `apart`."""
    path, left_out = Path(path), {file.resolve() for file in apart}
    if os.path.isfile(path):  # noqa: PTH113 - Path raises on a name that is too long.
        return [] if path.resolve() in left_out else [path]
    if os.path.isdir(path):  # noqa: PTH112
        files = data_files(path, left_out)
    else:
        matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        files = [x for match in matches for x in (data_files(match) if match.is_dir() else [match])]
        if not files:
            raise InputError(
                f"{path} {'matches no file' if '*' in str(path) else 'does not exist'}."
            )
    files = in_natural_order({file for file in files if file.resolve() not in left_out})
    if not files:
        raise InputError(f"{path} holds no data files of a kind that is known.")
    return files


def data_files(folder: Path, left_out: Collection[Path] = (), raw: bool = False) -> list[Path]:
    """A folder's data files or, if it has none of its own, those of the folders in it.

    With `raw`, those include files that may be raw samples.
    """
    visible = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
    files = [x for x in visible if family(x) or (raw and _RAW.fullmatch(x.suffix))]
    files = [x for x in files if x.is_file() and not _PROSE.match(x.name)]
    files = [file for file in files if file.resolve() not in left_out]
    inner = (path for path in visible if path.is_dir() and not path.is_symlink())
    return files or [
        x for path in inner if not _is_result(path) for x in data_files(path, left_out, raw)
    ]


def _is_result(folder: Path) -> bool:
    return (folder / "result.json").exists()


def check_one_family(folder: str | Path, files: list[Path]) -> None:
    """Refuse a folder in which it is open which files are the measurements."""
    if len(set(map(family, files))) > 1:
        kinds = sorted({file.suffix.lower() for file in files})
        raise InputError(
            f"{folder} holds files of several kinds: {listed(kinds)}. Choose with a glob, such as "
            f"'{Path(folder) / ('*' + files[0].suffix)}'."
        )


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """Sorted so that pos2 comes before pos10."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(24), str(path)))
