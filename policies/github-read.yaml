# GitHub, read-only: git and LFS fetch, downloads, CI logs, and the API less its secrets.
version: 1
name: github-read

services:
  github:
    hosts: [api.github.com]
    credential_places: {query: [access_token, client_secret]}
    # Each documented part of the API that a user's token can read, but for /feeds, whose URLs can
    # hold a token. Undocumented parts, such as /copilot_internal, issue tokens.
    allow:
      - POST /graphql
      - GET /
      - GET /advisories/**
      - GET /agents/**
      - GET /apps/**
      - GET /assignments/**
      - GET /classrooms/**
      - GET /codes_of_conduct/**
      - GET /emojis/**
      - GET /enterprises/**
      - GET /events/**
      - GET /gists/**
      - GET /gitignore/**
      - GET /installation/**
      - GET /issues/**
      - GET /licenses/**
      - GET /marketplace_listing/**
      - GET /meta/**
      - GET /networks/**
      - GET /notifications/**
      - GET /octocat/**
      - GET /organizations/**
      - GET /orgs/**
      - GET /projects/**
      - GET /rate_limit/**
      - GET /repos/**
      - GET /repositories/**
      - GET /search/**
      - GET /teams/**
      - GET /user/**
      - GET /users/**
      - GET /versions/**
      - GET /zen/**
    # These answer with secrets. A repository is also /repositories/ID, and an organization is also
    # /organizations/ID.
    deny:
      - GET /repos/*/*/actions/*variables/**
      - GET /repos/*/*/agents/*variables/**
      - GET /repos/*/*/environments/*/variables/**
      - GET /repos/*/*/hooks/** # a hook's URL is often its password
      - GET /repos/*/*/secret-scanning/alerts/**
      - GET /repositories/*/actions/*variables/**
      - GET /repositories/*/agents/*variables/**
      - GET /repositories/*/environments/*/variables/**
      - GET /repositories/*/hooks/**
      - GET /repositories/*/secret-scanning/alerts/**
      - GET /org*/*/actions/variables/**
      - GET /org*/*/agents/variables/**
      - GET /org*/*/audit-log/** # it quotes hooks' URLs
      - GET /org*/*/hooks/**
      - GET /org*/*/migrations/** # an archive has the hooks
      - GET /org*/*/secret-scanning/alerts/**
      - GET /enterprises/*/audit-log/**
      - GET /enterprises/*/credentials/**
      - GET /enterprises/*/secret-scanning/alerts/**
      - GET /user/migrations/**
    redact:
      - temp_clone_token
      - temp_download_token
      - token_last_eight
      - connectAccessToken # these two open a codespace
      - managePortsAccessToken
      - tempCloneToken
      - migrationLogUrl
      - recoveryCodes
    graphql: {path: /graphql, queries: all}
    credential: &token
      env: GH_TOKEN
      from:
        - env: GH_TOKEN
        - env: GITHUB_TOKEN
        # Only where a token is required, as it is by github-write.
        - {command: [gh, auth, token, --hostname, github.com], fallback: gh auth login}
      placeholder: "ghp_{random}"
      optional: true
  github-git:
    hosts: [github.com]
    credential_places: {cookies: [user_session, __Host-user_session_same_site]}
    allow:
      - GET /*/*/info/refs
      - POST /*/*/git-upload-pack
      - POST /*/*/info/lfs/objects/batch
      - GET /*/*/archive/**
      - GET /*/*/raw/**
      - GET /*/*/releases/**
    lfs: download # asked for an upload, GitHub would answer with the keys for one
    credential: *token
  github-files:
    hosts: [raw.githubusercontent.com, codeload.github.com]
    allow: [GET /**]
    credential: *token
  github-telemetry:
    hosts: [cafe.github.com]
    allow: []
    quiet: [POST /twirp/**]
  # Where downloads are redirected to. The address is signed, so no token goes there.
  github-downloads:
    hosts:
      - release-assets.githubusercontent.com
      - objects.githubusercontent.com
      - github-cloud.githubusercontent.com
      - results-receiver.actions.githubusercontent.com
    allow: [GET /**]
  # The same for jobs' logs and artifacts. Anyone can get a name under this domain, so these are
  # exactly the ones that https://api.github.com/meta lists under domains.actions.
  github-actions-results:
    allow: [GET /actions-results/**]
    hosts:
      - productionresultssa0.blob.core.windows.net
      - productionresultssa1.blob.core.windows.net
      - productionresultssa2.blob.core.windows.net
      - productionresultssa3.blob.core.windows.net
      - productionresultssa4.blob.core.windows.net
      - productionresultssa5.blob.core.windows.net
      - productionresultssa6.blob.core.windows.net
      - productionresultssa7.blob.core.windows.net
      - productionresultssa8.blob.core.windows.net
      - productionresultssa9.blob.core.windows.net
      - productionresultssa10.blob.core.windows.net
      - productionresultssa11.blob.core.windows.net
      - productionresultssa12.blob.core.windows.net
      - productionresultssa13.blob.core.windows.net
      - productionresultssa14.blob.core.windows.net
      - productionresultssa15.blob.core.windows.net
      - productionresultssa16.blob.core.windows.net
      - productionresultssa17.blob.core.windows.net
      - productionresultssa18.blob.core.windows.net
      - productionresultssa19.blob.core.windows.net
      - productionresultssa30.blob.core.windows.net
      - productionresultssa31.blob.core.windows.net
      - productionresultssa32.blob.core.windows.net
      - productionresultssa33.blob.core.windows.net
      - productionresultssa34.blob.core.windows.net
      - productionresultssa35.blob.core.windows.net
      - productionresultssa36.blob.core.windows.net
      - productionresultssa37.blob.core.windows.net
      - productionresultssa38.blob.core.windows.net
      - productionresultssa39.blob.core.windows.net
      - productionresultssa40.blob.core.windows.net
      - productionresultssa41.blob.core.windows.net
      - productionresultssa42.blob.core.windows.net
      - productionresultssa43.blob.core.windows.net
      - productionresultssa44.blob.core.windows.net
      - productionresultssa45.blob.core.windows.net
      - productionresultssa46.blob.core.windows.net
      - productionresultssa47.blob.core.windows.net
      - productionresultssa48.blob.core.windows.net
      - productionresultssa49.blob.core.windows.net
      - productionresultssa100.blob.core.windows.net
      - productionresultssa101.blob.core.windows.net
      - productionresultssa102.blob.core.windows.net
      - productionresultssa103.blob.core.windows.net
      - productionresultssa104.blob.core.windows.net
      - productionresultssa105.blob.core.windows.net
      - productionresultssa106.blob.core.windows.net
      - productionresultssa107.blob.core.windows.net
      - productionresultssa108.blob.core.windows.net
      - productionresultssa109.blob.core.windows.net
      - productionresultssa110.blob.core.windows.net
      - productionresultssa111.blob.core.windows.net
      - productionresultssa112.blob.core.windows.net
      - productionresultssa113.blob.core.windows.net
      - productionresultssa114.blob.core.windows.net
      - productionresultssa115.blob.core.windows.net
      - productionresultssa116.blob.core.windows.net
      - productionresultssa117.blob.core.windows.net
      - productionresultssa118.blob.core.windows.net
      - productionresultssa119.blob.core.windows.net
      - productionresultssa120.blob.core.windows.net
      - productionresultssa121.blob.core.windows.net
      - productionresultssa122.blob.core.windows.net
      - productionresultssa123.blob.core.windows.net
      - productionresultssa124.blob.core.windows.net
      - productionresultssa125.blob.core.windows.net
      - productionresultssa126.blob.core.windows.net
      - productionresultssa127.blob.core.windows.net
      - productionresultssa128.blob.core.windows.net
      - productionresultssa129.blob.core.windows.net
      - productionresultssa130.blob.core.windows.net
      - productionresultssa131.blob.core.windows.net
      - productionresultssa132.blob.core.windows.net
      - productionresultssa133.blob.core.windows.net
      - productionresultssa134.blob.core.windows.net
      - productionresultssa135.blob.core.windows.net
      - productionresultssa136.blob.core.windows.net
      - productionresultssa137.blob.core.windows.net
      - productionresultssa138.blob.core.windows.net
      - productionresultssa139.blob.core.windows.net
      - productionresultssa140.blob.core.windows.net
      - productionresultssa141.blob.core.windows.net
      - productionresultssa142.blob.core.windows.net
      - productionresultssa143.blob.core.windows.net
      - productionresultssa144.blob.core.windows.net
      - productionresultssa145.blob.core.windows.net
      - productionresultssa146.blob.core.windows.net
      - productionresultssa147.blob.core.windows.net
      - productionresultssa148.blob.core.windows.net
      - productionresultssa149.blob.core.windows.net
      - productionresultssa150.blob.core.windows.net
      - productionresultssa151.blob.core.windows.net
      - productionresultssa152.blob.core.windows.net
      - productionresultssa153.blob.core.windows.net
      - productionresultssa154.blob.core.windows.net
      - productionresultssa155.blob.core.windows.net
      - productionresultssa156.blob.core.windows.net
      - productionresultssa157.blob.core.windows.net
      - productionresultssa158.blob.core.windows.net
      - productionresultssa159.blob.core.windows.net
      - productionresultssa160.blob.core.windows.net
      - productionresultssa161.blob.core.windows.net
      - productionresultssa162.blob.core.windows.net
      - productionresultssa163.blob.core.windows.net
      - productionresultssa164.blob.core.windows.net
      - productionresultssa165.blob.core.windows.net
      - productionresultssa166.blob.core.windows.net
      - productionresultssa167.blob.core.windows.net
      - productionresultssa168.blob.core.windows.net
      - productionresultssa169.blob.core.windows.net
      - productionresultssa170.blob.core.windows.net
      - productionresultssa171.blob.core.windows.net
      - productionresultssa172.blob.core.windows.net
      - productionresultssa173.blob.core.windows.net
      - productionresultssa174.blob.core.windows.net
      - productionresultssa175.blob.core.windows.net
      - productionresultssa176.blob.core.windows.net
      - productionresultssa177.blob.core.windows.net
      - productionresultssa178.blob.core.windows.net
      - productionresultssa179.blob.core.windows.net
      - productionresultssa180.blob.core.windows.net
      - productionresultssa181.blob.core.windows.net
      - productionresultssa182.blob.core.windows.net
      - productionresultssa183.blob.core.windows.net
      - productionresultssa184.blob.core.windows.net
      - productionresultssa185.blob.core.windows.net
      - productionresultssa186.blob.core.windows.net
      - productionresultssa187.blob.core.windows.net
      - productionresultssa188.blob.core.windows.net
      - productionresultssa189.blob.core.windows.net
      - productionresultssa190.blob.core.windows.net
      - productionresultssa191.blob.core.windows.net
      - productionresultssa192.blob.core.windows.net
      - productionresultssa193.blob.core.windows.net
      - productionresultssa194.blob.core.windows.net
      - productionresultssa195.blob.core.windows.net
      - productionresultssa196.blob.core.windows.net
      - productionresultssa197.blob.core.windows.net
      - productionresultssa198.blob.core.windows.net
      - productionresultssa199.blob.core.windows.net

env:
  set:
    GH_TELEMETRY: "false" # it would be denied

home:
  - path: .config/git/config
    lines:
      - '[url "https://github.com/"]'
      - 'insteadOf = "git@github.com:"'
      - insteadOf = ssh://git@github.com/
  - path: .config/git/config
    lines:
      - '[credential "https://github.com"]'
      - username = x-access-token
      - helper = "!f() { echo password={placeholder:GH_TOKEN}; }; f"

tests:
  allow:
    - GET https://api.github.com/repos/acme/app/pulls
    - POST https://api.github.com/graphql
    - GET https://github.com/acme/app.git/info/refs?service=git-upload-pack
    - POST https://github.com/acme/app.git/git-upload-pack
    - GET https://github.com/acme/app/releases/download/v1/app.tar.gz
    - GET https://raw.githubusercontent.com/acme/app/main/README.md
    - GET https://api.github.com/
    - GET https://api.github.com/user
    - GET https://api.github.com/repos/acme/hooks
    - GET https://api.github.com/repos/acme/app/contents/hooks/actions/variables/a
    - GET https://api.github.com/repositories/7/pulls?page=2
    - GET https://productionresultssa19.blob.core.windows.net/actions-results/1/a.zip
  deny:
    - GET https://api.github.com/repos/acme/app/secret-scanning/alerts
    - GET https://api.github.com/repos/acme/app/actions/organization-variables
    - GET https://api.github.com/repos/acme/app/environments/eu%2Fprod/variables
    - GET https://api.github.com/repositories/7/actions/variables/KEY
    - GET https://api.github.com/repositories/7/hooks/1/deliveries
    - GET https://api.github.com/orgs/acme/hooks
    - GET https://api.github.com/organizations/7/secret-scanning/alerts
    - GET https://api.github.com/copilot_internal/v2/token
    - GET https://productionresultssa20.blob.core.windows.net/actions-results/1/a.zip
    - POST https://github.com/acme/app.git/git-receive-pack
    - POST https://api.github.com/repos/acme/app/issues
    - POST https://api.github.com/gists
    - POST https://github.com/login/oauth/access_token
