"""SPAN, exposure and expiry margins on one underlying's positions, by the rules in `docs/trading/risk.md`."""

from collections import Counter
from collections.abc import Mapping

from sandbox.simulation.market import FAR, INDEX, NEAR
from sandbox.simulation.oracle.facts import MarketState

# Exposure, exposure far out of the money, and how far that is.
_INDEX, _STOCK = (0.02, 0.03, 0.10), (0.035, 0.0525, 0.30)


def margin(name: str, quantities: Mapping[int, int], truth: MarketState) -> float:
    """The margin on one underlying. `quantities` are by token, and negative when short."""
    held = {token: quantity for token, quantity in quantities.items() if quantity and token in truth.file.arrays}
    return _span(name, held, truth) + _exposure(name, held, truth) + _on_expiry_day(name, held, truth)


def option_value(token: int, truth: MarketState) -> float:
    """An option's value in the SPAN file. It is 0 for a future or an expired option."""
    array = truth.file.arrays.get(token)
    return float(array.price) * 100 if array and truth.contracts[token].strike else 0


def _losses(token: int, truth: MarketState) -> list[float]:
    return [float(loss) * 100 for loss in truth.file.arrays[token].losses]


def _span(name: str, held: Mapping[int, int], truth: MarketState) -> float:
    """The SPAN margin. Contracts that expire today are scanned separately, and are in no calendar spread."""
    risk, deltas = 0.0, dict.fromkeys((NEAR, FAR), 0.0)
    for is_expiring in (False, True):
        tier = [token for token in held if (truth.days_left[token] == 0) == is_expiring]
        losses = [[held[token] * loss for loss in _losses(token, truth)] for token in tier]
        risk += max([0, *map(sum, zip(*losses, strict=True))])
    for token, quantity in held.items():
        if truth.days_left[token] and (expiry := truth.contracts[token].expiry):
            deltas[expiry] += quantity * float(truth.file.arrays[token].delta)
    if deltas[NEAR] * deltas[FAR] < 0:
        risk += min(map(abs, deltas.values())) * truth.file.charges[name]
    return max(0, risk - sum(quantity * option_value(token, truth) for token, quantity in held.items()))


def _exposure(name: str, held: Mapping[int, int], truth: MarketState) -> float:
    units = Counter({token: abs(n) for token, n in held.items() if n < 0 or not truth.contracts[token].strike})
    futures = sorted(token for token in held if not truth.contracts[token].strike and truth.days_left[token])
    total = 0.0
    if len(futures) == 2 and held[futures[0]] * held[futures[1]] < 0:
        paired = min(units[token] for token in futures)
        units.subtract(dict.fromkeys(futures, paired))
        total += paired * _unit_exposure(name, futures[1], truth) / 3
    return total + sum(count * _unit_exposure(name, token, truth) for token, count in units.items())


def _unit_exposure(name: str, token: int, truth: MarketState) -> float:
    contract, (usual, far, beyond) = truth.contracts[token], _INDEX if name == INDEX else _STOCK
    spot = truth.file.spots[name]
    out_of_money = contract.strike - spot if contract.instrument_type == "CE" else spot - contract.strike
    return _unit_value(name, token, truth) * (far if contract.strike and out_of_money > spot * beyond else usual)


def _unit_value(name: str, token: int, truth: MarketState) -> float:
    return truth.file.spots[name] if truth.contracts[token].strike else float(truth.file.arrays[token].price) * 100


def _on_expiry_day(name: str, held: Mapping[int, int], truth: MarketState) -> float:
    total = 0.0
    for token, quantity in held.items():
        is_option, value = truth.contracts[token].strike > 0, _unit_value(name, token, truth)
        if truth.days_left[token] or (is_option and quantity > 0):
            continue
        if name == INDEX:
            total += abs(quantity) * value * 0.02 * is_option
        else:
            alone = (_span(name, {token: quantity}, truth) + _exposure(name, {token: quantity}, truth)) / abs(quantity)
            total += abs(quantity) * max(0, min(value / 2, alone * 1.5) - alone)
    return total
