from datetime import date

from marketdata.calendar import USUAL_WEEK
from sandbox.exchange.demo import pricing
from sandbox.market_model.assets import Security
from sandbox.market_model.scenario import second_of

MONDAY, TUESDAY, WEDNESDAY = (date(2027, 1, day) for day in (4, 5, 6))
MONTHLY = date(2027, 1, 26)
NIFTY, VIX, INFY = Security("NIFTY", is_index=True), Security("INDIA VIX", is_index=True), Security("INFY")


def build(seed=1, scenario="", data="", first_day=MONDAY):
    return pricing.build(seed, first_day, USUAL_WEEK, str(scenario), str(data))


def option(strike, kind, expiry=TUESDAY, name="NIFTY"):
    return Security(name, "NFO", kind, expiry, strike, is_index=name == "NIFTY")


def at(model, security, clock, day=MONDAY):
    return model.price(security, second_of(day, clock))


def whole_day(model, security, day=MONDAY):
    return model.path(security, second_of(day, "09:15"), second_of(day, "15:30"))


def straddle_profit(model, day, expiry):
    """Of selling at the money at 09:20 and buying back at 15:15, and the premium."""
    strike = round(at(model, NIFTY, "09:20", day) / 50) * 50
    sold, bought = (
        sum(at(model, option(strike, kind, expiry), clock, day) for kind in ("CE", "PE"))
        for clock in ("09:20", "15:15")
    )
    return sold - bought, sold
