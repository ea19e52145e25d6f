"""The funds routes that need only Postgres. A withdrawal is asked of the RMS, in `funds.withdrawing`."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.authentication import client_of
from common.clock import timestamp_text, to_us
from common.money import PAISE_PER_RUPEE
from funds import payouts, webhook
from ledger.charges.api import read_body
from ledger.models import BankAccount, Withdrawal
from ledger.selectors import statement

PAGE = 500


class WebhookView(APIView):
    authentication_classes = ()

    def post(self, request: Request) -> Response:
        signature = request.headers.get(webhook.SIGNATURE_HEADER, "")
        return Response({"status": webhook.receive(read_body(request), signature)})


class BankAccountsView(APIView):
    def get(self, request: Request) -> Response:
        return Response(
            [
                {"id": each.pk, "ifsc": each.ifsc, "ending": each.number[-4:], "verified": bool(each.verified_at)}
                for each in BankAccount.objects.filter(client=client_of(request)).order_by("id")
            ]
        )


class WithdrawalsView(APIView):
    def get(self, request: Request) -> Response:
        return Response(
            [
                {
                    "reference": each.reference,
                    "amount": each.amount_paise / PAISE_PER_RUPEE,
                    "bank_account": each.bank_account_id,
                    "status": each.state,
                    "status_message": each.reason or None,
                    "timestamp": timestamp_text(to_us(each.requested_at)),
                }
                for each in Withdrawal.objects.filter(client=client_of(request)).order_by("-reference")[:PAGE]
            ]
        )


class WithdrawalView(APIView):
    def delete(self, request: Request, reference: str) -> Response:
        payouts.cancel(reference, reason="You cancelled it.", client_id=client_of(request))
        return Response({"reference": reference, "status": Withdrawal.State.CANCELLED})


class StatementQuery(serializers.Serializer[Any]):
    after = serializers.IntegerField(min_value=0, max_value=2**62, default=0)
    from_date = serializers.DateField(default=None)
    to_date = serializers.DateField(default=None)


class StatementView(APIView):
    def get(self, request: Request) -> Response:
        query = StatementQuery(data=request.query_params)
        query.is_valid(raise_exception=True)
        return Response(
            [
                {
                    "sequence": leg.sequence,
                    "timestamp": timestamp_text(to_us(leg.entry.posted_at)),
                    "date": leg.entry.dated,
                    "narration": leg.entry.narration,
                    "debit": max(0, -leg.amount) / PAISE_PER_RUPEE,
                    "credit": max(0, leg.amount) / PAISE_PER_RUPEE,
                    "balance": (leg.balance_after or 0) / PAISE_PER_RUPEE,
                }
                for leg in statement(client_of(request), limit=PAGE, **query.validated_data)
            ]
        )
