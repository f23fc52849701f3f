"""Integers that JavaScript can't hold. It reads every JSON number as a double, and so rounds a 64-bit id."""

from decimal import Decimal

MOST_EXACT = 2**53 - 1
_ROUND_DIGITS = 12  # a rounded id has 15 to 17 digits before its zeros; one in 40,000 has as few as this


def is_wide(number: int | Decimal) -> bool:
    """Tell whether a number must travel as a string of digits to arrive unchanged."""
    return not -MOST_EXACT <= number <= MOST_EXACT


def may_be_rounded(value: object) -> bool:
    """Tell whether this is what JavaScript would send in place of a 64-bit id, such as 1934567890123456800.

    A round number, such as 10**18, is taken to be meant. So is an integer that JavaScript would never print.
    """
    if not isinstance(value, int | float) or not MOST_EXACT < max(value, -value) <= 2**64:
        return False
    printed = Decimal(repr(float(value)))
    return (isinstance(value, float) or printed == value) and len(printed.normalize().as_tuple().digits) > _ROUND_DIGITS


def doubt_about(value: object) -> str | None:
    """Word a warning for the sender of this JSON, if JavaScript may have rounded a number in it."""
    values = [value]
    while values:
        each = values.pop()
        if isinstance(each, list | dict):
            values += each.values() if isinstance(each, dict) else each
        elif may_be_rounded(each):
            return (
                f"the number {each} may have lost its last digits in JavaScript; send one this long as a string of "
                "digits, and JSON that holds one as its text"
            )
    return None
