/* The user's npm settings, and the .gitconfig of a private home. Only lines of the input are
 * picked, and a .gitconfig that has been brought up to date is not changed again. Also what
 * the workload sends to the SSH agent, of which nothing passes but a request to sign for git. And
 * an agent's settings and instructions.
 *
 * Seeds: tests/e2e/test_homes tests/e2e/test_user_files
 * Words: proxy/tool_settings/npm_safety proxy/tool_settings/git_config proxy/ssh/agent_message
 * tests/e2e/test_homes proxy/user_files/config_secrets proxy/redact/text_secrets */
#include "creds/secret.h"
#include "home/config_file.h"
#include "home/config_merge.h"
#include "redact/text_secrets.h"
#include "ssh/agent_message.h"
#include "ssh/public_key.h"
#include "ssh/wire.h"
#include "tests/fuzz/fuzz.h"
#include "tool_settings/git_config.h"
#include "tool_settings/git_secrets.h"
#include "tool_settings/npm_safety.h"
#include "user_files/config_secrets.h"
#include "user_files/user_imports.h"

static void try_picking(struct slice input, enum npm_format format)
{
    AUTO_BUF struct buf picked = {0};

    npm_safety_pick(&picked, input, format);
    for (struct slice rest = buf_slice(&picked), line; slice_split(&rest, '\n', &line);) {
        CHECK(slice_contains(input, line));
        CHECK(format != NPM_INI ||
              !(slice_starts(line, S("//")) || slice_starts(line, S("_auth="))));
    }
}

static void update(struct buf *out, struct slice config, const char *email)
{
    AUTO_BUF struct buf included = {0};

    git_config_include(&included, config, "/run/keymoat/gitconfig");
    git_config_follow_user(out, buf_slice(&included), "email", email);
}

static void add_sign_request(struct buf *out, struct slice key, struct slice data, uint32_t flags)
{
    buf_add_byte(out, AGENT_SIGN_REQUEST);
    ssh_add_string(out, key);
    ssh_add_string(out, data);
    ssh_add_number(out, flags);
}

/* What is accepted has just one spelling, so the user's own agent reads the same in it. */
static void try_request(struct slice message)
{
    const struct agent_request request = agent_request_parse(message);
    AUTO_BUF struct buf again = {0}, data = {0};

    CHECK((request.kind == AGENT_REFUSED) == (request.refusal != NULL));
    if (request.kind == AGENT_LIST)
        buf_add_byte(&again, AGENT_REQUEST_IDENTITIES);
    if (request.kind == AGENT_SIGN_GIT_TEXT)
        agent_add_git_request(&again, request.key, request.data);
    if (request.kind == AGENT_SIGN_GIT_HASH) {
        buf_add(&data, S("SSHSIG\0\0\0\3git\0\0\0\0"));
        ssh_add_string(&data, request.data.len == 32 ? S("sha256") : S("sha512"));
        ssh_add_string(&data, request.data);
        add_sign_request(&again, request.key, buf_slice(&data), message.ptr[message.len - 1] & 6);
    }
    CHECK(request.kind == AGENT_REFUSED || slice_equal(message, buf_slice(&again)));
}

/* The input is a whole message; and then the parts that a fuzzer would be slow to reach. */
static void try_agent(struct slice input)
{
    AUTO_BUF struct buf data = {0}, request = {0}, key = {0}, line = {0}, again = {0};

    try_request(input);
    buf_add(&data, S("SSHSIG\0\0\0\3git\0\0\0\0\0\0\0\6sha"));
    buf_add(&data, input);
    add_sign_request(&request, S("key"), buf_slice(&data), 0);
    try_request(buf_slice(&request));
    ssh_key_has_passphrase(input);
    if (ssh_key_parse(&key, input) && !slice_contains(input, S("PRIVATE"))) {
        ssh_key_format(&line, buf_slice(&key));
        CHECK(ssh_key_parse(&again, buf_slice(&line)));
        CHECK(slice_equal(buf_slice(&key), buf_slice(&again)));
    }
}

/* Settings that were masked and merged can be read again. */
static void try_settings(struct slice input, enum config_syntax syntax)
{
    AUTO_CONFIG_SECRETS struct config_secrets secrets = {0};
    AUTO_BUF struct buf first = {0};
    size_t line;
    AUTO_SECRET_JSON cJSON *users = config_file_parse(syntax, input, &line);
    AUTO_SECRET_JSON cJSON *merged = json_new_object();

    if (!users)
        return;
    if (syntax <= CONFIG_TOML)
        config_secrets_mask(users, NULL, &secrets);
    config_follow(merged, NULL, users);
    config_file_print(&first, syntax, merged);

    AUTO_SECRET_JSON cJSON *again = config_file_parse(syntax, buf_slice(&first), &line);

    CHECK(again || syntax > CONFIG_TOML);
    config_follow(merged, users, users);
    config_apply_changes(merged, users, again);
    config_subtract(merged, users);
}

static void try_instructions(struct slice input)
{
    CLEANUP(strings_free) struct strings paths = {0};
    AUTO_BUF struct buf masked = {0};

    user_imports_list(input, &paths);
    CHECK(text_mask(&masked, input) || slice_equal(buf_slice(&masked), input));
}

FUZZ(input)
{
    AUTO_BUF struct buf first = {0}, second = {0};
    AUTO_FREE char *email = slice_dup((struct slice){input.ptr, input.len / 8});

    for (enum npm_format format = NPM_INI; format <= NPM_YAML; format++)
        try_picking(input, format);
    for (enum config_syntax syntax = CONFIG_JSON; syntax <= CONFIG_YAML; syntax++)
        try_settings(input, syntax);
    try_instructions(input);
    try_agent(input);
    git_command_holds_secret(email, false);
    update(&first, input, email);
    update(&second, buf_slice(&first), email);
    CHECK(slice_equal(buf_slice(&first), buf_slice(&second)));
}
