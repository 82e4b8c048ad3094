# compose.yaml, as devcontainer.json uses it. This file has no `name`, so each project gets its own.
services:
  agent:
    extends: {file: compose.yaml, service: agent}
    command: [sleep, infinity]
    init: true
    volumes:
      - ..:/workspace
      # These files say what the agent may do, so it must not change them.
      - .:/workspace/.devcontainer:ro
      # Editors take their variables from a login shell.
      - ./profile.sh:/etc/profile.d/keymoat.sh:ro
  keymoat:
    extends: {file: compose.yaml, service: keymoat}
  gate:
    extends: {file: compose.yaml, service: gate}
    build: !reset null # keymoat's source is not here

volumes:
  state:
  export:
  gate:
