"""Charges as Kite's calculators show them."""

from typing import Any

from ledger.charges.calculation import Charges
from ledger.charges.rates import Segment


def charges_json(charges: Charges, segment: Segment) -> dict[str, Any]:
    quoted = charges.as_quoted()
    gst = {"igst": quoted.igst, "cgst": quoted.cgst, "sgst": quoted.sgst, "total": quoted.gst}
    return {
        "transaction_tax": float(quoted.tax),
        "transaction_tax_type": "ctt" if segment in (Segment.COMMODITY_FUTURES, Segment.COMMODITY_OPTIONS) else "stt",
        "exchange_turnover_charge": float(quoted.exchange),
        "sebi_turnover_charge": float(quoted.sebi),
        "brokerage": float(quoted.brokerage),
        "stamp_duty": float(quoted.stamp),
        "gst": {kind: float(amount) for kind, amount in gst.items()},
        "total": float(quoted.total),
    }
