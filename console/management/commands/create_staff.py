"""The `create_staff` command."""

from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from django.db import transaction

from accounts import staff_log
from common.commands import JsonCommand
from console.control import staff
from console.control.roles import Role
from console.models import Staff


class Command(JsonCommand):
    help = "Add a member of staff, and print the link that sets a password and an authenticator."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="to sign in with, in lower case")
        parser.add_argument("--email", default="")
        parser.add_argument("--full-name", default="")
        parser.add_argument("--roles", nargs="+", choices=Role.values, default=[])
        parser.add_argument("--superuser", action="store_true", help="holds every role, and manages the staff")
        parser.add_argument("--reset", action="store_true", help="only replace an existing member's sign-in")

    @transaction.atomic
    def answer(self, **options: Any) -> dict[str, str]:
        name, roles, is_superuser = options["name"], options["roles"], options["superuser"]
        if options["reset"]:
            member = Staff.objects.filter(name=name, user__is_active=True).first() if name.isprintable() else None
            if member is None:
                raise CommandError(f"There is no active member {name!r}.")
        elif not (options["email"] and (roles or is_superuser)):
            raise CommandError("A new member needs --email, and --roles or --superuser.")
        else:
            details = {"full_name": options["full_name"], "email": options["email"]}
            member = staff.create(name=name, roles=set(roles), is_superuser=is_superuser, **details)
        summary = f"Reset the sign-in of {name}" if options["reset"] else f"Add {name} to the staff"
        staff_log.log_command(summary, name, new={"Roles": member.titles})
        return {"name": name, "link": staff.invite(member)}
