"""The margin on settled positions, from scratch, step by step as the rules state it."""

from collections import Counter
from itertools import combinations

from risk.margin.risk_parameters import EXPIRING_TIER


def pair_off(amounts, spreads):
    charge = 0
    for one, other, rate in spreads:
        if amounts[one] * amounts[other] < 0:
            paired = min(abs(amounts[one]), abs(amounts[other]))
            charge += paired * rate
            for expiry in (one, other):
                amounts[expiry] -= paired if amounts[expiry] > 0 else -paired
    return charge


def derivatives_margin(positions):
    """SPAN, exposure and additional margin in paise, of one underlying's quantities by their terms."""
    legs = [(terms.contract, terms.risk, quantity) for terms, quantity in positions.items()]
    if not legs:
        return 0
    underlying = legs[0][1].underlying
    scanning = sum(
        max(0, *(sum(q * risk.losses[scenario] for _, risk, q in legs if risk.tier == tier) for scenario in range(16)))
        for tier in {risk.tier for _, risk, _ in legs}
    )
    deltas, futures, rates, exposure, short_options = Counter(), Counter(), {}, 0, 0
    for contract, risk, quantity in legs:
        if risk.tier != EXPIRING_TIER:
            deltas[contract.expiry] += quantity * risk.delta
        if contract.instrument_type != "FUT":
            short_options += max(0, -quantity)
            exposure += max(0, -quantity) * risk.exposure
        elif risk.tier == EXPIRING_TIER:
            exposure += abs(quantity) * risk.exposure
        else:
            futures[contract.expiry], rates[contract.expiry] = quantity, risk
    calendar = pair_off(deltas, underlying.spreads) // 10**6
    option_value = sum(quantity * risk.option_value for _, risk, quantity in legs)
    span = max(0, max(scanning + calendar, short_options * underlying.short_minimum) - option_value)
    exposure += pair_off(futures, [(a, b, rates[b].spread_exposure) for a, b in combinations(sorted(futures), 2)])
    exposure += sum(abs(quantity) * rates[expiry].exposure for expiry, quantity in futures.items())
    additional = sum(q * risk.long_additional if q > 0 else -q * risk.short_additional for _, risk, q in legs)
    return sum((part + 5_000) // 10_000 for part in (span, exposure, additional))
