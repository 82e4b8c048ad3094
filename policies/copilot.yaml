# GitHub Copilot's CLI, with a GitHub token: its models, and the account's plan and settings.
# The models may not fetch a URL. Its built-in GitHub MCP server, its memory and its cloud agent are
# not allowed, since they would reach repositories with the token.
version: 1
name: copilot
include: [anthropic-no-fetch, openai-no-fetch]

agent:
  name: copilot

services:
  copilot:
    hosts: &models
      - api.githubcopilot.com
      - api.individual.githubcopilot.com
      - api.business.githubcopilot.com
      - api.enterprise.githubcopilot.com
    allow:
      - GET /models
      - POST /models/session # these two choose a model automatically
      - POST /models/session/intent
      - POST /chat/completions
      - GET,POST /responses # GET opens its WebSocket
      - POST /v1/messages
    quiet: # it asks at every start
      - /mcp/readonly
      - GET /agents/swe/internal/memory/v0/enabled
      - GET /agents/swe/custom-agents/*/*
    credential: &token
      env: COPILOT_GITHUB_TOKEN
      from:
        - env: COPILOT_GITHUB_TOKEN
        - env: GH_TOKEN
        - env: GITHUB_TOKEN
        - {command: [gh, auth, token, --hostname, github.com], fallback: gh auth login}
      placeholder: "github_pat_{random}"
  anthropic-no-fetch: {extend: true, hosts: *models}
  openai-no-fetch: {extend: true, hosts: *models}
  copilot-account:
    hosts: [api.github.com]
    credential_places: {query: [access_token, client_secret]}
    allow:
      - GET /copilot_internal/user
      - GET /copilot_internal/managed_settings
      - GET /copilot_internal/team_customizations
    # It looks for updates even when they are off, and for an index of the project. Beside
    # github-read, which allows these routes, they would otherwise be refused aloud for carrying
    # Copilot's placeholder.
    deny: &unasked
      - GET /repos/github/copilot-cli/releases
      - GET /repos/*/*/copilot_internal/embeddings_index
    quiet: *unasked
    credential: *token
  copilot-telemetry:
    hosts:
      - telemetry.individual.githubcopilot.com
      - telemetry.business.githubcopilot.com
      - telemetry.enterprise.githubcopilot.com
    allow: []
    quiet: [POST /telemetry]

env:
  set:
    COPILOT_AUTO_UPDATE: "false"

user_files:
  - folder: .copilot
    moved_by: COPILOT_HOME
    instructions: [instructions, copilot-instructions.md]
    copy: [agents, extensions, installed-plugins, skills]
    settings:
      - hooks/*.json
      - lsp-config.json
      - mcp-config.json
      - permissions-config.json
      - settings.json
    omit: [sandbox, proxyUrl] # neither can work inside keymoat's sandbox
    by_project: [trustedFolders, locations]
  # This file also has the login.
  - folder: .copilot
    moved_by: COPILOT_HOME
    settings: config.json
    only: [askedSetupTerminals, banner, installedPlugins, model, theme, trustedFolders, "*Urls"]
    by_project: trustedFolders
  - {folder: .agents, copy: skills}

tests:
  allow:
    - GET https://api.github.com/copilot_internal/user
    - GET https://api.individual.githubcopilot.com/models
    - POST https://api.business.githubcopilot.com/chat/completions
    - POST https://api.githubcopilot.com/responses
  deny:
    - GET https://api.github.com/copilot_internal/v2/token
    - POST https://api.githubcopilot.com/mcp/readonly
    - POST https://api.githubcopilot.com/agents/swe/v1/jobs/acme/app
    - POST https://telemetry.individual.githubcopilot.com/telemetry
