"""Writing a file so that it is never seen half written."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` once the block ends well.

    Until then, and after any error or crash, `path` is as it was. A link is followed,
    and a file that is replaced keeps its permissions. A pipe or a device cannot be
    replaced, so it is written directly. A folder's name is an error.
    """
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        mode = None
    if (mode is not None and not stat.S_ISREG(mode)) or not os.path.basename(path):
        with open(path, "wb") as file:
            yield file
        return

    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".hitopk-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if mode is not None:
                os.chmod(draft, stat.S_IMODE(mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.filename == draft:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
