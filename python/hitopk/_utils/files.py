"""Writing a file so that it is never seen half written."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` once the block ends well.

    Until then, and after any error or crash, `path` is as it was. A link is followed,
    a file that is replaced keeps its permissions, and a read-only one is refused. A pipe,
    a device or an open descriptor such as /dev/stdout cannot be replaced, so it is
    written directly. A folder's name is an error.
    """
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        mode = None
    descriptor = None if mode is None else _descriptor(path)
    special = mode is not None and not stat.S_ISREG(mode)
    if special or descriptor is not None or not os.path.basename(path):
        with open(path if descriptor is None else os.dup(descriptor), "wb") as file:
            yield file
        return
    if is_read_only(path):
        raise PermissionError(errno.EACCES, "the file is read-only", os.fspath(path))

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


def is_read_only(path: str | os.PathLike[str]) -> bool:
    """Whether a file is protected from writing. The mark binds the superuser too."""
    return os.path.isfile(path) and not (os.access(path, os.W_OK) and os.stat(path).st_mode & 0o222)


def _descriptor(path: str | os.PathLike[str]) -> int | None:
    """Return the descriptor that a name such as /dev/stdout leads to, through any links."""
    folder, name = os.path.split(path)
    if name.isdigit() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
        return int(name)
    return _descriptor(os.path.join(folder, os.readlink(path))) if os.path.islink(path) else None
