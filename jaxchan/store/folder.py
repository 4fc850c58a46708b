"""An output folder with one writer, whose results appear whole or not at all."""

import contextlib
import json
import math
import shutil
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from jaxchan.errors import InputError

RESULT, CHECKPOINTS, LOCK = "result.json", "checkpoints", ".lock"
_CLAIM = "claim.json"


@dataclass(frozen=True)
class OutputFolder:
    """A claimed folder. Results gather in `staging` until `publish` moves them up."""

    path: Path
    fingerprint: str = ""
    """The hash of the command, its config and its inputs."""
    work_id: str = ""
    """The same for every attempt at one piece of work."""
    resumed: bool = False

    @property
    def checkpoints(self) -> Path:
        return self.path / CHECKPOINTS

    @property
    def staging(self) -> Path:
        return self.checkpoints / "staging"

    def publish(self, result: Mapping[str, Any]) -> None:
        """Replace an earlier result's files, and no others, and write `result.json` last."""
        names = sorted(entry.name for entry in self.staging.iterdir())
        marks = {"resumed": self.resumed, "fingerprint": self.fingerprint, "files": names}
        (self.checkpoints / RESULT).write_text(to_json({**result, **marks}), encoding="utf-8")
        replaced = {*names, *_read(self.path / RESULT).get("files", [])} - {CHECKPOINTS, LOCK}
        (self.path / RESULT).unlink(missing_ok=True)
        for entry in list(self.path.iterdir()):
            if entry.name in replaced:
                _remove(entry)
        for name in names:
            (self.staging / name).replace(self.path / name)
        (self.checkpoints / RESULT).replace(self.path / RESULT)
        (self.checkpoints / _CLAIM).unlink()
        shutil.rmtree(self.checkpoints)


@contextlib.contextmanager
def claim(path: Path, fingerprint: str, overwrite: bool = False) -> Iterator[OutputFolder]:
    """Lock `path` for the work with this fingerprint, taking up an earlier attempt at it.

    Bad input leaves nothing behind. Any other failure leaves the checkpoints.
    """
    if path.is_file():
        raise InputError(f"{path} is a file. Give a folder for the results.")
    existed = path.exists()
    path.mkdir(parents=True, exist_ok=True)
    try:
        with _lock(path):
            folder = _prepare(path, fingerprint, overwrite)
            try:
                yield folder
            except InputError:
                if not folder.resumed:
                    shutil.rmtree(folder.checkpoints, ignore_errors=True)
                raise
    finally:
        if not existed:
            with contextlib.suppress(OSError):
                path.rmdir()


def to_json(value: Any) -> str:
    """Strict JSON: arrays become lists, and numbers that are not finite become null."""
    return json.dumps(_plain(value), indent=2, allow_nan=False) + "\n"


@contextlib.contextmanager
def _lock(path: Path) -> Iterator[None]:
    try:
        lock = filelock.FileLock(path / LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(
            f"Another command is writing to {path}. Wait for it, or choose another folder."
        ) from None
    with lock:
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                (path / LOCK).unlink()


def _prepare(path: Path, fingerprint: str, overwrite: bool) -> OutputFolder:
    earlier = _read(path / CHECKPOINTS / _CLAIM)
    resumed = earlier.get("fingerprint") == fingerprint
    repeated = _read(path / RESULT).get("fingerprint") == fingerprint and not earlier
    if not (resumed or repeated or overwrite) and _holds_work(path):
        what = "an unfinished run of another command, config or input" if earlier else "other work"
        raise InputError(f"{path} holds {what}. Choose another folder, or pass --overwrite.")
    work_id = earlier["work_id"] if resumed else uuid.uuid4().hex
    folder = OutputFolder(path, fingerprint, work_id, resumed)
    if not resumed:
        _remove(folder.checkpoints)
        folder.checkpoints.mkdir()
        draft = folder.checkpoints / f"{_CLAIM}.draft"
        draft.write_text(to_json({"fingerprint": fingerprint, "work_id": work_id}))
        draft.replace(folder.checkpoints / _CLAIM)
    _remove(folder.staging)
    folder.staging.mkdir()
    return folder


def _holds_work(path: Path) -> bool:
    leftovers = {path / LOCK, path / CHECKPOINTS, path / CHECKPOINTS / f"{_CLAIM}.draft"}
    return any(entry not in leftovers for entry in path.rglob("*"))


def _read(path: Path) -> dict[str, Any]:
    """One of our own marker files, or nothing if it is absent or someone else's."""
    try:
        marker = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return marker if isinstance(marker, dict) and "fingerprint" in marker else {}


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
