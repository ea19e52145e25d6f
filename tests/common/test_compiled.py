from datetime import date
from decimal import Decimal

import pytest
from django.db.models import Q

from common.db.compiled import compiled
from orders.models import Adjustment
from risk.models import VarRate

pytestmark = pytest.mark.django_db
DAY = date(2027, 1, 4)


@pytest.fixture(autouse=True)
def rates():
    VarRate.objects.all().delete()
    VarRate.objects.bulk_create(VarRate(symbol=name, isin=f"IN{name}", since=DAY, percent=20) for name in "ABC")


def rates_of(symbols, isins, day):
    return VarRate.objects.filter(Q(symbol__any=symbols) | Q(isin__any=isins), since=day).order_by("symbol")


@pytest.mark.parametrize("symbols", [[], ["A"], {"A", "C"}, {"B": 1}, {"C": 1}.keys(), ["%s'"]])
@pytest.mark.parametrize("isins", [set(), frozenset({"INB"})])
def test_it_finds_what_the_query_itself_would(symbols, isins):
    rows = compiled(rates_of)
    rows(["C"], ["INA"], DAY)
    assert rows(symbols, isins, DAY) == rows(symbols, isins=isins, day=DAY) == list(rates_of(symbols, isins, DAY))
    assert rows(symbols, isins, date(2027, 1, 5)) == []


def test_the_sql_is_built_once_and_the_rows_are_read_each_time():
    built = []

    @compiled
    def percents(symbols):
        built.append(symbols)
        return VarRate.objects.filter(symbol__any=symbols).values_list("symbol", "percent")

    assert percents(["A"]) == [("A", Decimal(20))]
    VarRate.objects.filter(symbol="B").update(percent=30)
    assert percents(["B"]) == [("B", Decimal(30))]
    assert len(built) == 1


def test_no_keys_need_no_query(django_assert_num_queries):
    with django_assert_num_queries(0):
        assert compiled(rates_of)([], set(), DAY) == []


def test_fields_are_converted():
    Adjustment.objects.create(client_id="AB1", trading_date=DAY, seq=1, change={"type": "KillSwitching"})
    [model] = compiled(Adjustment.objects.all)()
    assert (model.change, model.trading_date) == ({"type": "KillSwitching"}, DAY)
    assert compiled(lambda: Adjustment.objects.values_list("change"))() == [(model.change,)]


def test_keys_that_go_to_another_lookup_are_refused():
    with pytest.raises(TypeError, match="field__any"):
        compiled(lambda symbols: VarRate.objects.filter(symbol__in=symbols))(["A"])
