# For the operator's -p file: admit what control_plane.py or control_plane.mts mints, to the policy
# named web. That policy needs 'session: {repo: "acme/*"}'.
admit:
  - issuer: https://control.example.com
    audience: keymoat
    keys: jwks.json
    policy: web
    client: sub
    session: {repo: repo}
