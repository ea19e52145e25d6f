from datetime import date

import pytest

from marketdata.models import Holiday
from marketdata.selectors import last_trading_day, last_trading_days

pytestmark = pytest.mark.django_db

FRIDAY, MONDAY, TUESDAY = date(2027, 1, 8), date(2027, 1, 11), date(2027, 1, 12)


def test_an_expiry_on_a_holiday_moves_to_the_trading_day_before():
    assert last_trading_day("NFO", TUESDAY) == TUESDAY
    Holiday.objects.create(exchange="NFO", since=TUESDAY)
    assert last_trading_day("NFO", TUESDAY) == MONDAY
    Holiday.objects.create(exchange="NFO", since=MONDAY)
    assert last_trading_day("NFO", TUESDAY) == FRIDAY
    assert last_trading_day("NFO", date(2027, 1, 26)) == date(2027, 1, 25)  # Republic Day is built in


def test_each_exchange_has_its_own_holidays_and_half_a_day_is_a_session(django_assert_num_queries):
    Holiday.objects.create(exchange="NFO", since=TUESDAY)
    Holiday.objects.create(exchange="MCX", since=TUESDAY, evening_open=True)
    with django_assert_num_queries(1):
        found = last_trading_days((exchange, TUESDAY) for exchange in ("NFO", "BFO", "MCX"))
    assert found == {("NFO", TUESDAY): MONDAY, ("BFO", TUESDAY): TUESDAY, ("MCX", TUESDAY): TUESDAY}
    assert last_trading_days([]) == {}
