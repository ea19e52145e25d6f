"""Makes the bank file. Money leaves only if the RMS finds, at that moment, that the client still has it."""

import asyncio
from collections.abc import Collection, Mapping
from typing import NamedTuple

from common.errors import ApiError
from common.money import rupees_text
from funds import payouts
from ledger.models import BankFile, Withdrawal
from orders import client
from orders.model.commands import FundsQuery, WithdrawableFunds
from risk.vocabulary import RiskRejection

CLIENTS_AT_ONCE = 200
_UNANSWERED = RiskRejection("RMS_UNAVAILABLE", "The order system could not be asked whether the money is still there.")


class HeldBack(NamedTuple):
    withdrawal: Withdrawal
    reason: RiskRejection


class PayoutResult(NamedTuple):
    bank_file: BankFile | None
    held_back: list[HeldBack]


def make_bank_file() -> PayoutResult:
    """Pays the withdrawals that the RMS confirms. The rest stay blocked, with a reason, for the next file."""
    waiting, paid, held = payouts.waiting(), list[str](), list[HeldBack]()
    client_ids = list(waiting)
    for first in range(0, len(client_ids), CLIENTS_AT_ONCE):
        if len(paid) >= payouts.MAX_LINES:
            break
        for client_id, answer in client.blocking(_appraise(client_ids[first : first + CLIENTS_AT_ONCE])).items():
            reasons = held_back({each.reference: each.amount_paise for each in waiting[client_id]}, answer)
            paid += [each.reference for each in waiting[client_id] if each.reference not in reasons]
            held += [
                HeldBack(each, reasons[each.reference]) for each in waiting[client_id] if each.reference in reasons
            ]
    payouts.note_held_back({each.withdrawal.reference: each.reason.message for each in held})
    return PayoutResult(payouts.pay(paid[: payouts.MAX_LINES]), held)


def held_back(amounts: Mapping[str, int], answer: WithdrawableFunds | RiskRejection) -> dict[str, RiskRejection]:
    """Returns why each unpayable withdrawal must wait. They are paid whole, oldest first, while the money lasts."""
    if isinstance(answer, RiskRejection):
        return dict.fromkeys(amounts, answer)
    if answer.close_only:
        return dict.fromkeys(amounts, answer.close_only)
    # Those that nobody has approved yet keep their money blocked.
    left, reasons = answer.spare_paise + sum(answer.withdrawals.get(reference, 0) for reference in amounts), {}
    for reference, paise in amounts.items():
        if paise <= left:
            left -= paise
        else:
            message = f"It is for {rupees_text(paise)}, and only {rupees_text(max(0, left))} can be withdrawn now."
            reasons[reference] = RiskRejection("INSUFFICIENT_FUNDS", message)
    return reasons


async def _appraise(client_ids: Collection[str]) -> dict[str, WithdrawableFunds | RiskRejection]:
    async def ask(client_id: str) -> WithdrawableFunds | RiskRejection:
        try:
            return await client.ask(FundsQuery(client_id))
        except ApiError:
            return _UNANSWERED

    return dict(zip(client_ids, await asyncio.gather(*map(ask, client_ids)), strict=True))
