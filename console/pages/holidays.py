"""The holiday calendar page, and the operation that changes it."""

from collections import defaultdict
from datetime import date, timedelta

from django import forms
from django.core.exceptions import ValidationError

from backoffice.fields import DayField, LineField
from common.errors import InputError
from console.blocks import Page, Table, Value
from console.control.operations import Operation, Plan
from console.control.roles import ALL_STAFF, FINANCE, RISK
from console.fields import plain_choices
from console.models import Action
from console.site import Menu, StaffRequest, site
from marketdata.models import Holiday
from marketdata.selectors import trading_days
from marketdata.venues import VENUES
from orders.selectors import trading_date
from risk.models import CorporateAction
from settlement.calendar import next_trading_day, settlement_day

AHEAD = timedelta(days=366)
SATURDAY = 5
# Whether the morning and the evening are open.
SESSIONS = {
    "Shut": (False, False),
    "Open in the evening": (False, True),
    "Open in the morning": (True, False),
    "Open": (True, True),
}
_NAMED = {sessions: name for name, sessions in SESSIONS.items()}


class SetHoliday(Operation):
    name = "set-holiday"
    title = "Set a holiday"
    roles = (FINANCE, RISK)
    explanation = "Nothing settles on a day when CDS is shut. Choose Open to undo a holiday."

    day = DayField()
    venues = forms.MultipleChoiceField(choices=plain_choices(VENUES), widget=forms.CheckboxSelectMultiple)
    sessions = forms.ChoiceField(choices=plain_choices(SESSIONS))
    description = LineField(max_length=100)

    def plan(self) -> Plan:
        day, venues, sessions = (self.cleaned_data[name] for name in ("day", "venues", "sessions"))
        if day <= (today := trading_date()) or day.weekday() >= SATURDAY:
            raise ValidationError({"day": f"It must be a weekday after the trading date, {today}."})
        if sessions == "Shut" and (action := CorporateAction.objects.filter(since=day, exchange__in=venues).first()):
            raise InputError("IS_AN_EX_DATE", f"{action.description}, so {action.exchange} cannot be shut then.")
        old = {venue: _standing(venue, day, day).get(day, "Open") for venue in venues}
        return Plan(f"Set {day}: {self.cleaned_data['description']}", "", old, dict.fromkeys(venues, sessions), True)

    def perform(self, action: Action) -> str:
        typed = self.cleaned_data
        morning, evening = SESSIONS[typed["sessions"]]
        terms = {"description": typed["description"], "morning_open": morning, "evening_open": evening}
        for venue in typed["venues"]:
            Holiday.objects.update_or_create(terms, exchange=venue, since=typed["day"])
        return "The calendar has been changed."


def _standing(venue: str, first: date, last: date) -> dict[date, str]:
    """The sessions, by date, of each weekday that is a built-in holiday or has a holiday row."""
    days, trading = (
        (first + timedelta(n) for n in range((last - first).days + 1)),
        set(trading_days(venue, first, last)),
    )
    rows = Holiday.objects.filter(exchange=venue, since__range=(first, last))
    shut = {day: "Shut" for day in days if day.weekday() < SATURDAY and day not in trading}
    return shut | {row.since: _NAMED[row.morning_open, row.evening_open] for row in rows}


@site.page("holidays/", "holidays", roles=ALL_STAFF, menu=Menu("Back office", "Holidays", "event_busy"))
def holidays_page(request: StaffRequest) -> Page:
    today = trading_date()
    standing: defaultdict[date, dict[str, str]] = defaultdict(dict)
    for venue in VENUES:
        for day, sessions in _standing(venue, today, today + AHEAD).items():
            standing[day][venue] = sessions
    names = dict(Holiday.objects.filter(since__in=standing).values_list("since", "description"))
    rows: list[list[Value]] = [
        [f"{day}, {day:%A}", names.get(day, "Built in"), *(standing[day].get(venue, "Open") for venue in VENUES)]
        for day in sorted(standing)
    ]
    note = f"The next trading day is {next_trading_day(today)}. Trades of {today} settle on {settlement_day(today)}."
    table = Table("The coming year", ("Day", "Description", *VENUES), rows, "No holiday is known. Load the list.", note)
    return Page("Holidays", [table], [SetHoliday.button()])
