"""Checks a demo's scenario and recordings before anything is started."""

from dataclasses import replace
from pathlib import Path

import msgspec

from common.clock import ist_date, real_time_us
from marketdata.calendar_files import shipped_calendar
from sandbox.demo import DemoError
from sandbox.demo.launcher import Options
from sandbox.exchange.demo import pricing
from sandbox.exchange.faults import Fault
from sandbox.market_model.errors import ModelError


def with_checked_prices(options: Options) -> Options:
    """Returns the options with the recordings' first day, and full paths, as the exchange runs in another folder."""
    if not (options.scenario or options.data):
        return options
    if options.still or options.steady:
        raise DemoError("--scenario and --data move prices, so they cannot go with --still or --steady.")
    scenario = str(path.resolve()) if (path := Path(options.scenario)).is_file() else options.scenario
    data, calendar = options.data and str(Path(options.data).resolve()), shipped_calendar()
    try:
        first_day = options.first_day or (pricing.first_recorded_day(data) if data else None)
        day = calendar.latest_trading_day(first_day or ist_date(real_time_us()))
        for each in pricing.build(1, day, calendar, scenario, data).scenario.faults:
            msgspec.convert(each.options | {"kind": each.kind}, Fault)
    except ModelError as error:
        raise DemoError(str(error)) from None
    except msgspec.ValidationError as error:
        raise DemoError(f"The scenario {options.scenario} has a fault that the exchange refuses: {error}.") from None
    return replace(options, scenario=scenario, data=data, first_day=first_day)
