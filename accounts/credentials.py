"""An account's login details and API keys. It imports no Django, so users' own tests can import it."""

import msgspec


class Credentials(msgspec.Struct):
    user_id: str
    password: str
    totp_secret: str
    api_key: str
    api_secret: str
    access_token: str

    @property
    def authorization(self) -> str:
        return f"token {self.api_key}:{self.access_token}"
