"""What immutable, comparable and picklable objects have in common."""

from typing import Any, ClassVar, NoReturn, Self, TypeVar


class Versioned:
    """An object that is wholly described by a tuple of plain values, its state.

    A pickle holds the class, `_FORMAT` and the state. A subclass that changes
    its state's layout raises `_FORMAT` and migrates older states.
    """

    _FORMAT: ClassVar[int] = 1
    _state: tuple[Any, ...]

    def _restore(self, *state: Any) -> None:
        """Set `_state` and all that follows from it."""
        raise NotImplementedError

    def __getstate__(self) -> tuple[Any, ...]:
        return (self._FORMAT, *self._state)

    def __setstate__(self, stored: tuple[Any, ...]) -> None:
        version, *state = stored
        if version != self._FORMAT:
            raise ValueError(
                f"this {type(self).__name__} was pickled in format {version}, and this hitopk "
                f"reads up to format {self._FORMAT}. Upgrade hitopk."
            )
        self._restore(*state)


class Frozen(Versioned):
    """A `Versioned` that never changes, and so compares by value. It restores through `_set`."""

    def _set(self, **fields: object) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable; build a new one")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return self is other or self._state == other._state

    def __hash__(self) -> int:
        return hash(self._state)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


_F = TypeVar("_F", bound=Frozen)


def from_state(kind: type[_F], *state: Any) -> _F:
    """Build an object from its state, as unpickling does."""
    built = kind.__new__(kind)
    built._restore(*state)
    return built
