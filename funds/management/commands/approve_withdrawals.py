"""Approves every waiting withdrawal."""

from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from accounts import staff_log
from common.commands import JsonCommand
from funds import payouts
from ledger.models import Withdrawal


class Command(JsonCommand):
    help = "Approve every withdrawal that is waiting, so that the next bank file takes it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--by", required=True, help="who is approving them")

    @transaction.atomic
    def answer(self, **options: Any) -> object:
        waiting = Withdrawal.objects.filter(state=Withdrawal.State.BLOCKED).values_list("reference", flat=True)
        count = payouts.approve(list(waiting), by=options["by"])
        staff_log.log_command("Approve withdrawals", new={"Approved": count})
        return {"approved": count}
