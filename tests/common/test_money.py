from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common import money


@pytest.mark.parametrize(
    ("paise", "text"),
    [(0, "₹0"), (5, "₹0.05"), (7_000_000, "₹70,000"), (123_456_789_05, "₹12,34,56,789.05"), (-150_050, "-₹1,500.50")],
)
def test_amounts_read_as_they_do_in_india(paise, text):
    assert money.rupees_text(paise) == text


@given(st.integers(-(10**15), 10**15), st.sampled_from([100, 10_000]))
def test_text_and_points_are_exact_inverses(points, scale):
    assert money.to_points(Decimal(money.decimal_text(points, scale)), scale) == points


def test_an_amount_between_two_points_is_not_rounded():
    assert money.to_points(Decimal("1500.005"), 100) is None
    assert money.to_points(Decimal("1500.00000000000000000000000000000001"), 100) is None


@given(st.integers(0, 10**15), st.integers(1, 10**6))
def test_dividing_up_covers_the_amount_by_less_than_one_divisor(amount, divisor):
    assert 0 <= money.divide_up(amount, divisor) * divisor - amount < divisor
