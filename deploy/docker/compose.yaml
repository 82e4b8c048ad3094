# An agent whose only way out is keymoat. In this folder: GH_TOKEN=... docker compose up
# Change `agent`, the policy, and the secrets that `keymoat` is given. See docs/docker.md.
name: keymoat

x-keymoat: &keymoat
  image: keymoat
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  agent:
    image: buildpack-deps:bookworm-curl
    command:
      - sh
      - -c
      - 'curl -sS -H "Authorization: Bearer $$GH_TOKEN" https://api.github.com/user'
    # Sets the policy's variables, seeds the home, and then runs `command`.
    entrypoint: [/run/keymoat/enter]
    # For what `exec` runs. After changing the secrets, make that file again: see docs/docker.md.
    env_file: [exec.env]
    environment: [GIT_CONFIG_SYSTEM=/run/keymoat/gitconfig]
    network_mode: service:gate
    volumes: ["export:/run/keymoat:ro"]
    cap_drop: [NET_RAW]
    depends_on:
      keymoat: {condition: service_healthy}
      gate: {condition: service_started, restart: true}

  # Has a network and the secrets, and no privilege.
  keymoat:
    <<: *keymoat
    environment: [GH_TOKEN]
    # To publish the agent's port 3000 as 8080, uncomment these two lines.
    # ports: ["127.0.0.1:8080:3000"]
    command:
      - serve
      # - --publish=0.0.0.0:3000:3000
      - --policy=/etc/keymoat/policy.yaml
      - --gate=/run/gate/socket
      - --export=/run/keymoat
      - --admin=/tmp/admin.sock
    # An engine has addresses for only about 30 networks, so a session makes none.
    network_mode: bridge
    volumes:
      - ./policy:/etc/keymoat:ro
      - state:/var/lib/keymoat
      - ./placeholder.key:/var/lib/keymoat/placeholder.key:ro
      - export:/run/keymoat
      - gate:/run/gate:ro
    tmpfs: ["/tmp:mode=1777"]
    healthcheck:
      test: [CMD, keymoat, probe, /tmp/admin.sock]
      interval: 2s
      start_period: 30s
    stop_grace_period: 11m # it lets open requests finish for up to 10
    depends_on: [gate]

  # Owns the agent's network, which has only lo. It gives up its capabilities once that is set up.
  gate:
    <<: *keymoat
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    command: gate --socket /run/gate/socket
    network_mode: none
    user: "0:65532"
    cap_add: [NET_ADMIN, NET_BIND_SERVICE]
    volumes: ["gate:/run/gate"]

volumes:
  state: # the CA, the keys and the audit logs
  export: # what the agent needs; nothing secret
  gate: # the socket between the gate and keymoat; never give it to the agent
