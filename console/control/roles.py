"""Staff roles. Each page and operation lists the roles that may use it. A superuser holds them all."""

from collections.abc import Collection

from django.db import models


class Role(models.TextChoices):
    SUPPORT = "support"
    DEALER = "dealer"
    RISK = "risk"
    FINANCE = "finance"
    AUDITOR = "auditor"


Roles = Collection[Role]

SUPPORT, DEALER, RISK, FINANCE, AUDITOR = Role.SUPPORT, Role.DEALER, Role.RISK, Role.FINANCE, Role.AUDITOR
ALL_STAFF: Roles = tuple(Role)
SUPERUSERS: Roles = ()
