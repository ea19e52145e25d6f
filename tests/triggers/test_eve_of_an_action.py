"""Between the close that applies an action and its ex-date, prices are the old ones and the next trade is not."""

from datetime import timedelta

import pytest

from orders import selectors
from risk.models import CorporateAction
from tests.triggers.support import alert_form, gtt_form

REFUSED, TAKEN = (400, "CORPORATE_ACTION"), (200, None)
SPLIT = {"kind": "split", "new_shares": 5}


@pytest.mark.parametrize(
    ("terms", "days_ahead", "is_applied", "answer"),
    [
        (SPLIT, 1, True, REFUSED),
        ({"kind": "dividend", "dividend_paise": 20_000}, 1, True, REFUSED),
        ({"kind": "dividend", "dividend_paise": 500}, 1, True, TAKEN),
        (SPLIT, 1, False, TAKEN),
        (SPLIT, 0, True, TAKEN),
    ],
)
def test_no_trigger_is_set_on_prices_that_are_about_to_be_rebased(desk, terms, days_ahead, is_applied, answer):
    today = selectors.trading_date()
    CorporateAction.objects.create(
        exchange="NSE",
        symbol="INFY",
        since=today + timedelta(days_ahead),
        applied_on=today if is_applied else None,
        has_moved_contracts=is_applied and terms.get("dividend_paise") != 500,
        **terms,
    )
    assert desk.refusal("POST", "/gtt/triggers", gtt_form(1400)) == answer
    assert desk.refusal("POST", "/alerts", alert_form("<=", 1400, {})) == answer
