"""An array that is gathered on disk, block by block, and read back in the same blocks."""

from collections.abc import Iterator
from typing import IO

import numpy as np


class Spool:
    """Blocks along axis 0, kept in a temporary file so that memory holds one at a time."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._blocks = 0
        self.shape: tuple[int, ...] = ()
        self.dtype = np.dtype(bool)

    def append(self, block: np.ndarray) -> None:
        block = np.asarray(block)
        if block.dtype == object:
            block = block.astype(str)
        if not self._blocks:
            self.shape, self.dtype = (0, *block.shape[1:]), block.dtype
        if block.shape[1:] != self.shape[1:]:
            raise ValueError(f"A block of shape {block.shape} cannot extend {self.shape}.")
        np.save(self._file, block, allow_pickle=False)
        self.shape = (self.shape[0] + len(block), *self.shape[1:])
        self.dtype = np.promote_types(self.dtype, block.dtype)
        self._blocks += 1

    def __iter__(self) -> Iterator[np.ndarray]:
        self._file.seek(0)
        for _ in range(self._blocks):
            yield np.ascontiguousarray(np.load(self._file), self.dtype)

    @property
    def nbytes(self) -> int:
        return int(np.prod(self.shape)) * self.dtype.itemsize

    def write_npy(self, file: IO[bytes]) -> None:
        descr = np.lib.format.dtype_to_descr(self.dtype)
        header = {"descr": descr, "fortran_order": False, "shape": self.shape}
        np.lib.format.write_array_header_1_0(file, header)
        for block in self:
            file.write(block.reshape(-1).view(np.uint8).data)
