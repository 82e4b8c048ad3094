# opencode, with an API key for Anthropic, OpenAI or Google, and its catalogue of models.
# Those vendors may not fetch a URL. Its other providers, its logins, sharing and its own web search
# are not allowed. Add -p npm for its plugins.
version: 1
name: opencode
include: [anthropic-no-fetch, google-no-fetch, openai-no-fetch]

agent:
  name: opencode

services:
  opencode-anthropic:
    hosts: [api.anthropic.com]
    allow: [POST /v1/messages]
    credential: {env: ANTHROPIC_API_KEY, placeholder: "sk-ant-{random}", optional: true}
  opencode-openai:
    hosts: [api.openai.com]
    credential_places: {subprotocols: ["openai-insecure-api-key.*"]}
    allow:
      - GET,POST /v1/responses # GET opens its WebSocket
      - POST /v1/chat/completions
    credential: {env: OPENAI_API_KEY, placeholder: "sk-{random}", optional: true}
  opencode-google:
    hosts: [generativelanguage.googleapis.com]
    credential_places:
      query: [$key, access_token, oauth_token, bearer_token, $httpHeaders]
    allow:
      - POST /v1beta/models/*:generateContent
      - POST /v1beta/models/*:streamGenerateContent
    credential:
      env: GOOGLE_GENERATIVE_AI_API_KEY
      from: [{env: GOOGLE_GENERATIVE_AI_API_KEY}, {env: GEMINI_API_KEY}, {env: GOOGLE_API_KEY}]
      query: key
      optional: true
  opencode-catalogue:
    hosts: [models.opencode.ai]
    allow: [GET /api.json]

env:
  set:
    OPENCODE_DISABLE_AUTOUPDATE: "1"
    OPENCODE_DISABLE_LSP_DOWNLOAD: "1" # it still uses the language servers that are installed

home:
  - {path: .config/opencode/opencode.json, once: true, lines: ["{}"]}

user_files:
  - folder: .config/opencode
    moved_by: XDG_CONFIG_HOME/opencode
    copy: &parts
      - "*.md"
      - agent
      - agents
      - command
      - commands
      - mode
      - modes
      - package.json
      - plugin
      - plugins
      - skill
      - skills
      - themes
      - tool
      - tools
    settings: [tui.json, tui.jsonc, config.json]
  - folder: .config/opencode
    moved_by: XDG_CONFIG_HOME/opencode
    settings: [opencode.json, opencode.jsonc]
    # An AGENTS.md that was made for the note would hide ~/.claude/CLAUDE.md.
    set: '{"instructions": ["/run/keymoat/instructions.md"]}'
  - folder: .opencode
    moved_by: OPENCODE_CONFIG_DIR
    copy: *parts
    settings: [opencode.json, opencode.jsonc, tui.json, tui.jsonc]
  - folder: .local/state/opencode # its theme and its latest models
    moved_by: XDG_STATE_HOME/opencode
    settings: [kv.json, model.json]
  - {folder: .claude, copy: [CLAUDE.md, skills], above: AGENTS.md}
  - {folder: .agents, copy: skills}

tests:
  allow:
    - POST https://api.anthropic.com/v1/messages
    - POST https://api.openai.com/v1/responses
    - POST https://generativelanguage.googleapis.com/v1beta/models/m:streamGenerateContent?alt=sse
    - GET https://models.opencode.ai/api.json
  deny:
    - POST https://api.anthropic.com/v1/files
    - POST https://api.openai.com/v1/files
    - POST https://mcp.exa.ai/mcp
