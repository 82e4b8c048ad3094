"""Mint sessions for a keymoat gateway that has admit.yaml. Needs PyJWT and cryptography.

    python3 control_plane.py                                      # once: makes the two key files
    python3 control_plane.py alice@acme.example/run-1 acme/web    # prints a token
"""
import json
import os
import sys
import time
import uuid
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from jwt.algorithms import OKPAlgorithm


def make_keys():
    """The private key stays with the control plane. The gateway gets jwks.json."""
    key, kid = Ed25519PrivateKey.generate(), {"kid": str(uuid.uuid4())}
    with open("private.json", "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        json.dump(json.loads(OKPAlgorithm.to_jwk(key)) | kid, file)
    public = json.loads(OKPAlgorithm.to_jwk(key.public_key())) | kid
    Path("jwks.json").write_text(json.dumps({"keys": [public]}))


def mint(client, repo):
    jwk, now = json.loads(Path("private.json").read_text()), int(time.time())
    claims = {"iss": "https://control.example.com", "aud": "keymoat", "sub": client, "repo": repo,
              "iat": now, "exp": now + 3600, "jti": str(uuid.uuid4())}
    return jwt.encode(claims, OKPAlgorithm.from_jwk(jwk), "EdDSA", {"kid": jwk["kid"]})


if __name__ == "__main__":
    if sys.argv[1:]:
        print(mint(*sys.argv[1:]))
    else:
        make_keys()
