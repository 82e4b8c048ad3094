# Claude Code, with an API key or a subscription.
# With no key in the environment, log in once: keymoat login -p claude-code.
# Anthropic may search, but not fetch a URL: see anthropic-no-fetch.
version: 1
name: claude-code
include: [anthropic-no-fetch]

agent:
  name: claude-code
  login: [claude, auth, login]
  login_files: [.claude/.credentials.json]

services:
  claude-code:
    hosts: [api.anthropic.com]
    allow:
      - POST /v1/messages
      - POST /v1/messages/count_tokens
      - POST /v1/messages/evaluate_safeguards
      - GET /v1/models/**
      - GET /api/hello # the first start stops unless this passes
      - GET /api/claude_cli/bootstrap
      - GET /api/claude_code/** # the organisation's settings and limits
      - GET /api/claude_code_penguin_mode # whether fast mode is on offer
      - GET /api/oauth/profile
      - GET /api/oauth/usage
      - GET /api/oauth/claude_cli/roles
      - GET /api/web/domain_info # WebFetch asks before it fetches
    quiet: [POST /api/event_logging/**, POST /api/claude_code/metrics]
    credential:
      - {env: ANTHROPIC_API_KEY, placeholder: "sk-ant-{random}", optional: true}
      - {env: CLAUDE_CODE_OAUTH_TOKEN, placeholder: "sk-ant-oat01-{random}", optional: true}
      - {env: ANTHROPIC_AUTH_TOKEN, optional: true}
      - env: CLAUDE_LOGIN
        type: login
        token_url: https://platform.claude.com/v1/oauth/token
        optional: true
  claude-code-login:
    hosts: [platform.claude.com]
    allow: [GET /v1/oauth/hello, POST /v1/oauth/token]

env:
  set:
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" # no telemetry or updates, which would be denied
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"

home:
  # Otherwise it asks for a login, although it has a token.
  - path: .claude.json
    once: true
    lines: ['{"hasCompletedOnboarding": true']
  # Otherwise it asks in each project whether to use the key, which it knows by its end.
  - path: .claude.json
    once: true
    lines: [', "customApiKeyResponses": {"approved": ["{placeholder:ANTHROPIC_API_KEY:20}"]}']
  - {path: .claude.json, once: true, lines: ["}"]}

user_files:
  - folder: .claude
    moved_by: CLAUDE_CONFIG_DIR
    instructions: [rules, CLAUDE.md]
    above: [CLAUDE.md, CLAUDE.local.md, AGENTS.md, .claude/CLAUDE.md, .claude/rules, .mcp.json]
    copy:
      - "*.md"
      - agents
      - commands
      - hooks
      - keybindings.json
      - output-styles
      - plugins/cache
      - plugins/marketplaces
      - skills
      - themes
      - workflows
    settings: [settings.json, plugins/installed_plugins.json, plugins/known_marketplaces.json]
    # Its own sandbox cannot start inside keymoat's, and keymoat does the logging in.
    omit:
      - sandbox
      - apiKeyHelper
      - env.CLAUDE_CODE_OAUTH_REFRESH_TOKEN
      - env.NODE_EXTRA_CA_CERTS
      - env.SSL_CERT_FILE
    by_project: [plugins.*]
  # This file also has the account, and every project's history.
  - moved_by: CLAUDE_CONFIG_DIR
    settings: .claude.json
    only:
      - autoCompactEnabled
      - bypassPermissionsModeAccepted
      - diffTool
      - editorMode
      - "*Dismissed"
      - hasAcknowledgedCostThreshold
      - hasSeen*
      - lastReleaseNotesSeen
      - mcpServers
      - preferredNotifChannel
      - respectGitignore
      - shiftEnterKeyBindingInstalled
      - showTurnDuration
      - terminalProgressBarEnabled
      - theme
      - verbose
      - projects.*.allowedTools
      - projects.*.*abledMcp*Servers
      - projects.*.hasClaudeMdExternalIncludes*
      - projects.*.hasCompletedProjectOnboarding
      - projects.*.hasTrustDialogAccepted
      - projects.*.mcpServers
    by_project: projects

tests:
  allow:
    - POST https://api.anthropic.com/v1/messages?beta=true
    - POST https://api.anthropic.com/v1/messages/count_tokens
    - POST https://api.anthropic.com/v1/messages/evaluate_safeguards
    - GET https://api.anthropic.com/api/claude_code_penguin_mode
    - GET https://api.anthropic.com/api/hello
    - GET https://platform.claude.com/v1/oauth/hello
    - POST https://platform.claude.com/v1/oauth/token
  deny:
    - POST https://api.anthropic.com/v1/files
    - POST https://api.anthropic.com/api/event_logging/batch
    - POST https://api.anthropic.com/api/oauth/claude_cli/create_api_key
