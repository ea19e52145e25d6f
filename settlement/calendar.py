"""Which day follows which."""

from datetime import date, timedelta

from marketdata.selectors import trading_days

_HORIZON = timedelta(days=30)


def next_trading_day(day: date) -> date:
    return _days_after(day, "NSE")[0]


def nights_charged(day: date) -> int:
    """Those until the next trading day. A session in between, such as MCX's on a holiday, adds none."""
    return (next_trading_day(day) - day).days if trading_days("NSE", day, day) else 0


def settlement_day(day: date) -> date:
    """T+1. On a day when shares trade but the banks are shut, the currency market is shut too."""
    return min(set(_days_after(day, "NSE")).intersection(_days_after(day, "CDS")))


def settlement_number(day: date) -> str:
    """The year, and the day's place among its trading days."""
    return f"{day.year}{len(trading_days('NSE', day.replace(month=1, day=1), day)):03}"


def financial_year(day: date) -> int:
    """The year in whose April it began."""
    return day.year - (day.month < 4)


def _days_after(day: date, venue: str) -> list[date]:
    return trading_days(venue, day + timedelta(days=1), day + _HORIZON)
