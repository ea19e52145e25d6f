"""Where an account stands with risk, from its rows."""

from collections.abc import Collection
from contextlib import suppress

import msgspec
from redis import RedisError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from common.clock import timestamp_text
from common.money import PAISE_PER_RUPEE
from common.wire.feed import Quote
from marketdata.prices import latest_quotes_blocking
from orders import models, selectors
from orders.views import reader
from risk.funds.api import client_of
from risk.limits import CLIENT_LIMITS
from risk.selectors import profiles_of


def quotes_if_any(tokens: Collection[int]) -> dict[int, Quote]:
    with suppress(RedisError):
        return latest_quotes_blocking(tokens)
    return {}


class RiskView(APIView):
    def get(self, request: Request) -> Response:
        client_id = client_of(request)
        generation = reader.generation_blocking(client_id)
        with selectors.snapshot():
            account, today = reader.rebuild(client_id, generation).account, selectors.trading_date()
            profile = profiles_of([client_id], today)[client_id]
            notices = list(models.Notice.objects.filter(client_id=client_id, trading_date=today).order_by("at_us"))
            snapshots = list(models.MarginSnapshot.objects.filter(client_id=client_id, trading_date=today))
        portfolio, limits = account.portfolio, msgspec.structs.asdict(profile.limits)
        quotes = quotes_if_any({position.contract.token for position in portfolio.positions.values()})
        withdrawable = portfolio.withdrawable_paise(lambda token: quotes[token].last_price if token in quotes else 0)
        return Response(
            {
                "kill_switch": account.is_killed,
                "withdrawable": withdrawable / PAISE_PER_RUPEE,
                "exposure": portfolio.margins.exposure_paise / PAISE_PER_RUPEE,
                "peak_margin": max((each.required_paise for each in snapshots), default=0) / PAISE_PER_RUPEE,
                "limits": {name: limits[name] for name in CLIENT_LIMITS},
                "restricted_segments": profile.segments,
                "notices": [
                    {"code": each.code, "message": each.message, "timestamp": timestamp_text(each.at_us)}
                    for each in notices
                ],
            }
        )
