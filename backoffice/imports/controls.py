"""The form for an import's control totals."""

from django import forms

from backoffice.fields import CountField, RupeesField
from backoffice.imports.contents import Totals


class ControlTotals(forms.Form):
    """The totals that the old system reports. One that is left out is zero."""

    total_clients = CountField(help_text="How many clients there are.")
    total_cash = RupeesField(min_value=None, help_text="Their credit balances less their debit balances, in rupees.")
    total_shares = CountField(min_value=0, required=False, help_text="The quantities of all holdings, added up.")
    total_cost = RupeesField(min_value=0, required=False, help_text="What all holdings cost, in rupees.")
    total_open = CountField(min_value=0, required=False, help_text="The quantities of all positions, without signs.")

    def totals(self) -> Totals:
        return Totals(*(self.cleaned_data[name] or 0 for name in ControlTotals.base_fields))
