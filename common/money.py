"""Money is whole paise, and a price is a whole number of points at its venue's scale."""

from decimal import Decimal

PAISE_PER_RUPEE = 100


def divide_up(amount: int, divisor: int) -> int:
    """Divides and rounds up, in the broker's favour: a fraction of a paisa is blocked as a whole one."""
    return -(-amount // divisor)


def to_points(rupees: Decimal, scale: int) -> int | None:
    """Converts rupees to points, or returns None if the amount is not a whole number of them."""
    numerator, denominator = rupees.as_integer_ratio()
    points, remainder = divmod(numerator * scale, denominator)
    return None if remainder else points


def decimal_text(points: int, scale: int) -> str:
    """Formats points as a decimal: 150050 at scale 100 is '1500.50'."""
    whole, fraction = divmod(abs(points), scale)
    return f"{'-' if points < 0 else ''}{whole}.{str(scale + fraction)[1:]}"


def grouped(number: int) -> str:
    """Indian digit grouping: 1234567 is '12,34,567'."""
    digits = str(number)
    head, groups = digits[:-3], [digits[-3:]]
    while head:
        head, groups = head[:-2], [head[-2:], *groups]
    return ",".join(groups)


def rupees_text(points: int, scale: int = PAISE_PER_RUPEE) -> str:
    """Formats an amount for clients: '₹70,000', '₹1,500.50'."""
    whole, fraction = decimal_text(abs(points), scale).split(".")
    return f"{'-' if points < 0 else ''}₹{grouped(int(whole))}{f'.{fraction}' if int(fraction) else ''}"
