# Codex CLI, with an API key or a ChatGPT subscription.
# With no key in the environment, log in once: keymoat login -p codex.
# OpenAI may search its index, but not fetch a URL: see openai-no-fetch.
version: 1
name: codex
include: [openai-no-fetch]

agent:
  name: codex
  login: [codex, login]
  login_port: 1455
  login_files: [.codex/auth.json]

services:
  openai-no-fetch: {extend: true, hosts: [chatgpt.com]}
  codex:
    hosts: [api.openai.com]
    credential_places: {subprotocols: ["openai-insecure-api-key.*"]}
    allow:
      - GET,POST /v1/responses # GET opens its WebSocket
      - POST /v1/responses/compact
      - POST /v1/alpha/search
      - GET /v1/models/**
    credential: &key-or-login
      - env: CODEX_API_KEY
        from: [{env: CODEX_API_KEY}, {env: OPENAI_API_KEY}]
        placeholder: "sk-{random}"
        optional: true
      - env: CODEX_LOGIN
        type: login
        token_url: https://auth.openai.com/oauth/token
        optional: true
  codex-chatgpt:
    hosts: [chatgpt.com]
    credential_places:
      subprotocols: ["openai-insecure-api-key.*"]
      cookies: ["__Secure-next-auth.session-token*"]
    allow:
      - GET /backend-api/codex/models # it asks here even with an API key
      - GET,POST /backend-api/codex/responses
      - POST /backend-api/codex/responses/compact
      - POST /backend-api/codex/alpha/search
      - GET /backend-api/wham/accounts/check # it stops unless this passes
      - GET /backend-api/wham/config/bundle
      - GET /backend-api/wham/rate-limit-reset-credits
      - GET /backend-api/wham/settings/user
      - GET /backend-api/wham/usage
    quiet: [POST /backend-api/codex/analytics-events/**, GET /backend-api/plugins/**]
    # This forbids no model. Codex compresses these bodies with zstd, and only a body that a rule
    # reads is expanded and can be searched for secrets. It matters under server-fetch.
    json: {request: POST /backend-api/codex/**, field: model, allow: "**"}
    body_limit: 100MiB
    credential: *key-or-login
  codex-login:
    hosts: [auth.openai.com]
    allow:
      - POST /oauth/token
      - POST /api/accounts/deviceauth/usercode
      - POST /api/accounts/deviceauth/token
  codex-news:
    hosts: [raw.githubusercontent.com]
    allow: [GET /openai/codex/main/announcement_tip.toml]

home:
  # The interactive mode reads no variable.
  - path: .codex/auth.json
    with: CODEX_API_KEY
    lines: ['{"auth_mode": "apikey", "OPENAI_API_KEY": "{placeholder:CODEX_API_KEY}"}']
  # Codex's own sandbox cannot start inside keymoat's, and every command would fail.
  - path: .codex/config.toml
    once: true
    lines:
      - sandbox_mode = "danger-full-access"
      - check_for_update_on_startup = false
      - analytics.enabled = false
      - features.plugins = false # with them it fetches a catalogue at each start
      - features.apps = false
      - web_search = "indexed" # with no sandbox of its own, it would ask to open any page

user_files:
  - folder: .codex
    moved_by: CODEX_HOME
    instructions: [AGENTS.override.md, AGENTS.md]
    copy: ["*.md", agents, hooks, pets, plugins/cache, prompts, rules, skills, themes]
    settings: hooks.json
  - folder: .codex
    moved_by: CODEX_HOME
    settings: [config.toml, "*.config.toml"]
    set: sandbox_mode = "danger-full-access"
    # Those choose a sandbox of its own, or a store for logins that is not there inside.
    omit:
      - default_permissions
      - profiles.*.sandbox_mode
      - "*_credentials_store"
      - forced_login_method
    implies: {plugins: features.plugins = true}
    by_project: [projects, hooks.state]
  - {folder: .agents, copy: [plugins, skills]}

tests:
  allow:
    - POST https://api.openai.com/v1/responses
    - GET https://api.openai.com/v1/responses
    - POST https://api.openai.com/v1/responses/compact
    - GET https://chatgpt.com/backend-api/codex/models?client_version=1
    - POST https://chatgpt.com/backend-api/codex/responses
    - POST https://api.openai.com/v1/alpha/search
    - POST https://chatgpt.com/backend-api/codex/alpha/search
    - POST https://auth.openai.com/oauth/token
  deny:
    - POST https://api.openai.com/v1/files
    - GET https://api.openai.com/v1/responses/resp_123
    - POST https://chatgpt.com/backend-api/conversation
    - GET https://raw.githubusercontent.com/acme/app/main/README.md
