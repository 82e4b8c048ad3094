# Gemini CLI, with an API key or a Google account.
# With no key in the environment, log in once: keymoat login -p gemini-cli.
# Google may search, but not fetch a URL: see google-no-fetch.
version: 1
name: gemini-cli
include: [google-no-fetch]

agent:
  name: gemini-cli
  login: [gemini, --list-sessions]
  login_files: [.gemini/oauth_creds.json, .gemini/google_accounts.json]

services:
  google-no-fetch: {extend: true, hosts: [cloudcode-pa.googleapis.com]}
  gemini-cli:
    hosts: [generativelanguage.googleapis.com]
    credential_places: &places
      query: [$key, access_token, oauth_token, bearer_token, $httpHeaders]
    allow:
      - POST /v1beta/models/*:generateContent
      - POST /v1beta/models/*:streamGenerateContent
      - POST /v1beta/models/*:countTokens
      - POST /v1beta/models/*:batchEmbedContents
      - GET /v1beta/models/**
    credential: &key-or-login
      - env: GEMINI_API_KEY
        from: [{env: GEMINI_API_KEY}, {env: GOOGLE_API_KEY}]
        query: key
        optional: true
      - env: GEMINI_LOGIN
        type: login
        token_url: https://oauth2.googleapis.com/token
        query: key
        optional: true
  gemini-cli-account:
    hosts: [cloudcode-pa.googleapis.com]
    credential_places: *places
    allow:
      - POST /v1internal:generateContent
      - POST /v1internal:streamGenerateContent
      - POST /v1internal:countTokens
      - POST /v1internal:loadCodeAssist
      - POST /v1internal:onboardUser
      - POST /v1internal:retrieveUserQuota
      - POST /v1internal:listExperiments
      - POST /v1internal:fetchAdminControls
      - GET /v1internal/operations/*
    quiet: ["POST /v1internal:recordCodeAssistMetrics"]
    credential: *key-or-login
  gemini-cli-login:
    hosts: [oauth2.googleapis.com]
    credential_places: *places
    allow: [POST /token, POST /tokeninfo]
    credential: *key-or-login
  gemini-cli-user:
    hosts: [www.googleapis.com]
    credential_places: *places
    allow: [GET /oauth2/v2/userinfo]
    credential: *key-or-login

env:
  set:
    GEMINI_CLI_TRUST_WORKSPACE: "true" # without a terminal to ask on, it would stop
    NO_BROWSER: "true" # there is none inside, so a login shows its address

home:
  - path: .gemini/settings.json
    once: true
    with: GEMINI_API_KEY
    lines: ['{"security": {"auth": {"selectedType": "gemini-api-key"}},']
  - path: .gemini/settings.json
    once: true
    with: GEMINI_LOGIN
    lines: ['{"security": {"auth": {"selectedType": "oauth-personal"}},']
  - path: .gemini/settings.json
    once: true
    lines:
      - '"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},'
      - '"privacy": {"usageStatisticsEnabled": false}}'
  # It turns off git's credential helpers in each command that it runs. git reads this file too.
  - path: .netrc
    with: GH_TOKEN
    lines: ["machine github.com login x-access-token password {placeholder:GH_TOKEN}"]
  - path: .netrc
    with: GITLAB_TOKEN
    lines: ["machine gitlab.com login oauth2 password {placeholder:GITLAB_TOKEN}"]

user_files:
  - folder: .gemini
    moved_by: GEMINI_CLI_HOME/.gemini
    instructions: [AGENTS.md, CONTEXT.md, GEMINI.md]
    above: [GEMINI.md]
    copy: ["*.md", .env, agents, commands, extensions, hooks, keybindings.json, policies, skills]
    settings: [settings.json, mcp-server-enablement.json]
    # Its own sandbox cannot start inside keymoat's, and keymoat does the logging in.
    omit: [tools.sandbox, security.toolSandboxing, security.auth]
  - {folder: .agents, copy: skills}

tests:
  allow:
    - POST https://generativelanguage.googleapis.com/v1beta/models/m:streamGenerateContent?alt=sse
    - POST https://generativelanguage.googleapis.com/v1beta/models/m:generateContent
    - POST https://generativelanguage.googleapis.com/v1beta/models/m:countTokens
    - POST https://cloudcode-pa.googleapis.com/v1internal:streamGenerateContent?alt=sse
    - POST https://oauth2.googleapis.com/token
  deny:
    - GET https://www.googleapis.com/drive/v3/files
    - POST https://generativelanguage.googleapis.com/upload/v1beta/files
    - POST https://generativelanguage.googleapis.com/v1beta/models/m:batchGenerateContent
    - POST https://cloudcode-pa.googleapis.com/v1internal:recordCodeAssistMetrics
    - POST https://play.googleapis.com/log
