"""Checks of the options that the three classifiers share."""

from hitopk._utils.checks import as_number


def as_fraction(value: object, name: str) -> float:
    """Return `value` as a `float` from 0 to 1."""
    number = as_number(value, name)
    if number > 1:
        raise ValueError(f"{name} is {value}, and it must be between 0 and 1")
    return number


def check_choice(value: object, name: str, choices: tuple[object, ...]) -> None:
    """Refuse a `value` that is not one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}")
