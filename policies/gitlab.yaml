# GitLab.com: reading; work branches, new merge requests, issues and notes in the project's remotes.
# -p gitlab=OWNER/REPO names another repository, and --push REF permits another ref.
version: 1
name: gitlab

services:
  gitlab:
    hosts: [gitlab.com]
    forge: {type: gitlab, host: gitlab.com}
    credential_places:
      headers: [x-gitlab-static-object-token]
      query: [access_token, bearer_token, job_token, token, feed_token, rss_token]
      cookies: [_gitlab_session, remember_user_token]
    allow:
      - GET /**/info/refs
      - POST /**/git-upload-pack
      - POST /**/git-receive-pack
      - GET /**.git/gitlab-lfs/objects/*
      - GET /api/v4/user
      - GET /api/v4/metadata
      - GET /api/v4/version
      - GET /api/v4/projects/**
      - GET /api/v4/groups/**
      - POST /api/v4/projects/**/issues
      - POST /api/v4/projects/**/merge_requests
      - POST /api/v4/projects/**/issues/*/notes
      - POST /api/v4/projects/**/merge_requests/*/notes
      - GET /api/v4/users # for the ids of reviewers and assignees
      - POST /**.git/info/lfs/objects/batch
      - POST /**.git/info/lfs/locks/verify
      - PUT /**.git/gitlab-lfs/objects/*/*
    # These answer with secrets of their own.
    deny:
      - /api/v4/*/*/variables/** # the second star is a number, or a path with %2F in it
      - /api/v4/*/*/variables.* # a format's suffix leads to the same route
      - /api/v4/*/*/pipelines/*/variables**
      - /api/v4/*/*/pipeline_schedules/* # one schedule comes with its variables
      - /api/v4/*/*/pipeline_schedules/*/variables**
      - /api/v4/*/*/triggers/**
      - /api/v4/*/*/triggers.*
      - /api/v4/*/*/secure_files/**
      - /api/v4/*/*/terraform/state/**
      - /api/v4/*/*/hooks/** # a hook's URL is often its password
      - /api/v4/*/*/hooks.*
      - /api/v4/*/*/audit_events** # they quote hooks' URLs
      - /api/v4/*/*/error_tracking/client_keys**
      - /api/v4/*/*/export/download**
      - /api/v4/*/*/export_relations/download**
      - /api/v4/*/*/packages/conan/*/users/authenticate**
      - /api/v4/*/*/vulnerabilities # secret detection quotes what it found
      - /api/v4/*/*/vulnerabilities.*
      - /api/v4/*/*/vulnerability_findings**
      # A file or a package can be given a name that ends as one of the rules above does.
      - POST /api/v4/**/repository/**
      - POST /api/**/git-upload-pack
      - POST /api/**/git-receive-pack
      - POST /api/**/info/lfs/**
      - PUT /api/**/gitlab-lfs/**
      - POST /api/v4/projects/**/statuses/**
    quiet: [POST /api/v4/usage_data/**]
    credential:
      env: GITLAB_TOKEN
      from:
        - env: GITLAB_TOKEN
        - {command: [glab, config, get, token, --host, gitlab.com], fallback: glab auth login}
      placeholder: "glpat-{random}"
      headers: [private-token, job-token, deploy-token]
      query: private_token
    redact:
      - runners_token
      - invite_token
      - webhook # of a chat integration
      - Authorization # a token for LFS; without it, git-lfs sends the placeholder
  # Where downloads are redirected to. The address is signed, so no token goes there.
  gitlab-downloads:
    hosts: [cdn.artifacts.gitlab-static.net]
    allow: [GET /**]
  gitlab-storage:
    hosts: [storage.googleapis.com]
    allow: [GET /gitlab-gprd-artifacts/**, GET /gitlab-gprd-lfs-objects/**]

env:
  set:
    GLAB_IS_OAUTH2: "true" # or glab puts the token in a header that it repeats after a redirect
    GLAB_SEND_TELEMETRY: "false" # it would be denied, and glab would say so after each command

home:
  - path: .config/git/config
    lines:
      - '[url "https://gitlab.com/"]'
      - 'insteadOf = "git@gitlab.com:"'
      - insteadOf = ssh://git@gitlab.com/
      - '[credential "https://gitlab.com"]'
      - username = oauth2
      - helper = "!f() { echo password={placeholder:GITLAB_TOKEN}; }; f"

tests:
  allow:
    - GET https://gitlab.com/acme/team/app.git/info/refs?service=git-upload-pack
    - POST https://gitlab.com/acme/team/app.git/git-upload-pack
    - GET https://gitlab.com/api/v4/projects/acme%2Fapp/merge_requests
    - POST https://gitlab.com/api/v4/projects/7/issues/1/notes
    - GET https://gitlab.com/api/v4/projects/7/repository/files/variables.tf
    - GET https://gitlab.com/api/v4/projects/acme%2Fapp/repository/files/ci%2Fvariables%2Fa.yml/raw
    - GET https://gitlab.com/api/v4/projects/7/repository/files/variables%2Ftriggers%2Fhooks%2Fa.json
    - GET https://storage.googleapis.com/gitlab-gprd-artifacts/ab/artifacts.zip
  deny:
    - GET https://storage.googleapis.com/stranger/a
    - GET https://gitlab.com/jwt/auth.git%2Finfo%2Frefs
    - POST https://gitlab.com/api/v4/projects/7/access_tokens.a%2Fissues
    - GET https://gitlab.com/api/v4/projects/acme%2Fteam%2Fapp/variables/KEY
    - GET https://gitlab.com/api/v4/projects/acme%2Fapp/hooks
    - GET https://gitlab.com/api/v4/projects/7/pipeline_schedules/1/variables/KEY
    - GET https://gitlab.com/api/v4/groups/7/export/download
    - GET https://gitlab.com/api/v4/projects/7/packages/conan/v1/users/authenticate
    - GET https://gitlab.com/api/v4/projects/acme%2Fapp/variables
    - GET https://gitlab.com/api/v4/groups/7/variables/KEY
    - GET https://gitlab.com/api/v4/projects/7/variables.json
    - GET https://gitlab.com/api/v4/projects/acme%2Fapp/variables.txt
    - GET https://gitlab.com/api/v4/projects/7/pipelines/1/variables.json
    - GET https://gitlab.com/api/v4/projects/7/pipeline_schedules/1
    - GET https://gitlab.com/api/v4/projects/7/triggers.json
    - DELETE https://gitlab.com/api/v4/projects/7
    - PUT https://gitlab.com/api/v4/projects/7/merge_requests/1/merge
    - POST https://gitlab.com/api/v4/projects/7/access_tokens
    - POST https://gitlab.com/api/v4/projects/7/repository/files/issues
    - POST https://gitlab.com/api/v4/projects/7/statuses/issues
    - PUT https://gitlab.com/api/v4/projects/7/repository/files/a.git%2Fgitlab-lfs%2Fobjects%2Fb%2Fc
    - POST https://gitlab.com/api/v4/user/keys
    - POST https://gitlab.com/api/graphql
