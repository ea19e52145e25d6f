import math
from typing import Any

from django.core.management import BaseCommand, CommandError

from backoffice.documents import issuing
from common.errors import ApiError
from common.money import grouped


class Command(BaseCommand):
    help = "Take a share of the contract notes that are waiting to be signed and mailed. Run one for each spare core."

    def handle(self, **options: Any) -> str:
        try:
            return f"Contract notes issued by this process: {grouped(issuing.issue_for(math.inf))}."
        except ApiError as error:
            raise CommandError(error.message) from None
