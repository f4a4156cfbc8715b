"""What a caller asks for: checked here, for the decoder and for every model."""

from typing import Any, Literal, TypeAlias, get_args

from hitopk._core import Request
from hitopk._decoding.scope import ScopeReader
from hitopk._decoding.topk import LabelTable
from hitopk._taxonomy.taxonomy import require_tree
from hitopk._utils.checks import as_count, as_number

Method: TypeAlias = Literal["kh", "h_only", "k_only"]
METHODS: tuple[Method, ...] = get_args(Method)

# Making a request would add a fifth to a one-row call, so the usual ones are made once.
_PLAIN = {k: Request(k, "kh", 0.0, None) for k in range(1, 101)}


class Picker:
    """The base of all that makes picks. It checks their arguments, in one place."""

    _table: LabelTable

    @property
    def _scopes(self) -> ScopeReader:
        raise NotImplementedError

    def _request(
        self, k: Any, method: Any, min_reward: Any, within: Any, exclude: Any, threads: Any
    ) -> tuple[Request, Any]:
        """Return the core's request, and the table of labels that suits its picks."""
        if type(k) is int and k in _PLAIN and method == "kh" and min_reward is threads is None:
            request = _PLAIN[k]
            if within is exclude is None:
                return request, self._table.full
        else:
            request = make_request(k, method, min_reward, threads)
        if within is not None or exclude is not None:
            request = self._scopes.restrict(request, within, exclude)
        return request, self._table.for_request(min_reward, within, exclude)

    def _deepest_request(self, within: Any, exclude: Any, threads: Any) -> Request:
        require_tree(self._scopes.taxonomy, "deepest")
        return self._request(1, "kh", None, within, exclude, threads)[0]


def make_request(
    k: Any, method: Any = "kh", min_reward: Any = None, threads: Any = None
) -> Request:
    """Return a request with no scope."""
    k = min(as_count(k, "k"), 2**31)
    if not isinstance(method, str):
        raise TypeError(f"method must be one of {METHODS}, not {type(method).__name__}")
    if method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, not {method!r}")
    floor = 0.0 if min_reward is None else as_number(min_reward, "min_reward")
    return Request(k, method, floor, as_threads(threads))


def as_threads(threads: Any) -> int | None:
    """Return a number of threads that the core can take, or None for all that are allowed."""
    return None if threads is None else min(as_count(threads, "threads"), 2**16)


def as_confidence(confidence: Any) -> float:
    """Check the argument of a `deepest`."""
    number = confidence if type(confidence) is float else as_number(confidence, "confidence")
    if not 0 < number <= 1:
        raise ValueError(f"confidence is {confidence}, and it must be above 0 and at most 1")
    return number
