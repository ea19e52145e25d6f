"""Issues pending contract notes, alongside other processes."""

import math
from typing import Any

from common.commands import KiteCommand
from common.money import grouped
from settlement.documents import issuing


class Command(KiteCommand):
    help = "Take a share of the contract notes that are waiting to be signed and mailed. Run one for each spare core."

    def handle(self, **options: Any) -> str:
        return f"Contract notes issued by this process: {grouped(issuing.issue_for(math.inf))}."
