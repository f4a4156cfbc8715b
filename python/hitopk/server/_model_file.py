"""Follows a model's file, and takes each sound version of it."""

import logging
import os
import threading
import time
import weakref
from pathlib import Path

from hitopk._utils.checks import abridge
from hitopk.server._suggester import Suggester
from hitopk.serving import CompiledModel, load
from hitopk.serving._encoder import GivenEncoder

_POLL_SECONDS = 0.25
_log = logging.getLogger("hitopk.server")


class ModelFile:
    """The last version of a file that could be served. A thread loads the next one."""

    def __init__(self, path: str | os.PathLike[str], encoder: GivenEncoder | None) -> None:
        self._path, self._encoder = Path(path).absolute(), encoder
        self._stamp = self._read_stamp()
        self._suggester = Suggester(load(path, encoder))
        self.problem: str | None = None
        """Why the file as it now stands is not being served."""
        self._watch()

    @property
    def current(self) -> Suggester:
        """The model for one request. Read it once, so that the request sees one version."""
        if not self._watcher.is_alive():  # A fork leaves threads behind.
            self._watch()
        return self._suggester

    def _watch(self) -> None:
        # A mounted application hears of no shutdown, so the thread ends when this object does.
        refresh = weakref.WeakMethod(self._refresh)

        def poll() -> None:
            while method := refresh():
                method()
                del method
                time.sleep(_POLL_SECONDS)

        self._watcher = threading.Thread(target=poll, name="hitopk-model-file", daemon=True)
        self._watcher.start()

    def _refresh(self) -> None:
        stamp = self._read_stamp()
        if stamp == self._stamp:
            return
        self._stamp = stamp
        try:
            new = Suggester(CompiledModel(self._path.read_bytes(), self._encoder))
            _check_inputs(self._suggester, new)
        except Exception as error:  # An encoder may raise anything, and the old model must go on.
            cause = error.strerror if isinstance(error, OSError) else None
            self.problem = f"the model's file was not taken: {cause or error}"
            _log.warning("Still serving model %s, as %s", self._suggester.id, self.problem)
        else:
            self._suggester, self.problem = new, None
            _log.info("Now serving model %s", new.id)

    def _read_stamp(self) -> tuple[int, ...] | None:
        try:
            found = self._path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _check_inputs(old: Suggester, new: Suggester) -> None:
    """Refuse a model that would fail the requests that clients are sending."""
    if old.reads_one_text and new.reads_one_text:
        new.former_names = {*old.former_names, *old.inputs} - {*new.inputs}
        return
    if added := [name for name, kind in new.inputs.items() if old.inputs.get(name) != kind]:
        raise ValueError(
            f"it needs inputs that clients do not send ({abridge(added)}). Restart to serve it."
        )
