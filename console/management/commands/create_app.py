from argparse import ArgumentParser
from typing import Any

from accounts.services import change_app, create_app
from console.management.base import JsonCommand, find_app, find_client
from console.onboarding import DEFAULT_REDIRECT_URL


class Command(JsonCommand):
    help = "Give a client another API app or, with --api-key, change an app's URLs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user_id")
        parser.add_argument("--api-key", help="change this app instead of making one")
        parser.add_argument("--redirect-url", help=f"for a new app, {DEFAULT_REDIRECT_URL} by default")
        parser.add_argument("--postback-url", help="an empty one stops postbacks")

    def answer(self, **options: Any) -> dict[str, str]:
        client = find_client(options["user_id"])
        redirect_url, postback_url = options["redirect_url"], options["postback_url"]
        if options["api_key"] is None:
            app = create_app(
                client=client, redirect_url=redirect_url or DEFAULT_REDIRECT_URL, postback_url=postback_url or ""
            )
            secret = {"api_secret": app.api_secret}
        else:
            app = find_app(client, options["api_key"])
            change_app(app, redirect_url=redirect_url, postback_url=postback_url)
            secret = {}
        return {"api_key": app.api_key, **secret, "redirect_url": app.redirect_url, "postback_url": app.postback_url}
