"""Tokens made as `keymoat token` makes them, where there are too many for a process each."""
import base64
import hmac
import itertools
import time

from .fixture import Lab
from .gateway import identity_of


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Signer:
    def __init__(self, lab: Lab) -> None:
        self.key = (identity_of(lab) / "token.key").read_bytes().strip()
        self.now, self.ids = int(time.time()), itertools.count()

    def token(self, policy: str, client: str, **values: object) -> str:
        session = "".join(f"{key}={value}\n" for key, value in values.items())
        claims = (f"keymoat2~{policy}~{encode(client.encode())}~{self.now + 3600}~"
                  f"{next(self.ids):016x}~{self.now}~{encode(session.encode())}~")
        return claims + encode(hmac.digest(self.key, claims.encode(), "sha256"))
