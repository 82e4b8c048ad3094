/* The user's npm settings, and the .gitconfig of a private home. Only lines of the input are
 * picked, and a .gitconfig that has been brought up to date is not changed again. Also what
 * the workload sends to the SSH agent, of which nothing passes but a request to sign for git or
 * a login, and no made-up host key. And an agent's settings and instructions.
 *
 * Seeds: tests/e2e/test_homes tests/e2e/test_user_files
 * Words: proxy/tool_settings/npm_safety proxy/tool_settings/git_config proxy/ssh/agent_message
 * proxy/ssh/signature proxy/ssh/host_key tests/e2e/test_homes proxy/user_files/config_secrets
 * proxy/redact/text_secrets */
#include "creds/secret.h"
#include "home/config_file.h"
#include "home/config_merge.h"
#include "policy/ssh_host.h"
#include "redact/text_secrets.h"
#include "ssh/agent_message.h"
#include "ssh/host_key.h"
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

static void add_login(struct buf *out, const struct agent_request *login, uint32_t flags)
{
    AUTO_BUF struct buf data = {0}, algorithm = {0};
    struct slice type = ssh_key_type(login->key);

    if (slice_skip(&type, S("ssh-rsa")))
        buf_add(&algorithm, flags == 2 ? S("rsa-sha2-256") : S("rsa-sha2-512"));
    buf_add(&algorithm, type);
    ssh_add_string(&data, login->session);
    buf_add_byte(&data, 50);
    ssh_add_string(&data, login->user);
    ssh_add_string(&data, S("ssh-connection"));
    ssh_add_string(&data,
                   login->host_key.len ? S("publickey-hostbound-v00@openssh.com") : S("publickey"));
    buf_add_byte(&data, 1);
    ssh_add_string(&data, buf_slice(&algorithm));
    ssh_add_string(&data, login->key);
    if (login->host_key.len)
        ssh_add_string(&data, login->host_key);
    add_sign_request(out, login->key, buf_slice(&data), flags);
}

static void add_bind(struct buf *out, const struct agent_request *bind)
{
    buf_add_byte(out, AGENT_EXTENSION);
    ssh_add_string(out, S(AGENT_BIND_EXTENSION));
    ssh_add_string(out, bind->host_key);
    ssh_add_string(out, bind->session);
    ssh_add_string(out, bind->signature);
    buf_add_byte(out, (char)bind->is_forwarded);
}

/* What is accepted has just one spelling, so the user's own agent reads the same in it. */
static void try_request(struct slice message)
{
    const struct agent_request request = agent_request_parse(message);
    struct slice last = message;
    AUTO_BUF struct buf again = {0}, data = {0};

    slice_take(&last, message.len - 1);

    uint32_t flags = slice_big_endian(last) & 6;

    CHECK((request.kind == AGENT_REFUSED) == (request.refusal != NULL));
    if (request.kind == AGENT_LIST)
        buf_add_byte(&again, AGENT_REQUEST_IDENTITIES);
    if (request.kind == AGENT_SIGN_GIT_TEXT)
        agent_add_git_request(&again, request.key, request.data);
    if (request.kind == AGENT_BIND)
        add_bind(&again, &request);
    if (request.kind == AGENT_SIGN_LOGIN)
        add_login(&again, &request, flags);
    if (request.kind == AGENT_SIGN_GIT_HASH) {
        buf_add(&data, S("SSHSIG\0\0\0\3git\0\0\0\0"));
        ssh_add_string(&data, request.data.len == 32 ? S("sha256") : S("sha512"));
        ssh_add_string(&data, request.data);
        add_sign_request(&again, request.key, buf_slice(&data), flags);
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

/* The input is laid over the end of a sound message. */
static void try_overlaid(struct buf *message, struct slice input)
{
    CHECK(agent_request_parse(buf_slice(message)).kind != AGENT_REFUSED);
    for (size_t i = 0; i < input.len && i < buf_len(message); i++)
        message->data[message->end - 1 - i] ^= input.ptr[i];
    try_request(buf_slice(message));
}

static void try_login(struct slice input)
{
    const struct agent_request sound = {.key = S("\0\0\0\7ssh-rsa"),
                                        .user = S("git"),
                                        .session = S("twenty bytes of hash"),
                                        .host_key = S("host")};
    AUTO_BUF struct buf login = {0}, bind = {0};
    struct ssh_host host;
    struct error error;

    add_login(&login, &sound, 2);
    try_overlaid(&login, input);
    add_bind(&bind, &sound);
    try_overlaid(&bind, input);
    if (ssh_host_parse(input, &host, &error)) {
        CHECK(ssh_name_is_plain(slice_of(host.user)) && host.endpoint.port);
        free(host.user);
    }
}

/* The input is the fields of a key or certificate, and a signature. A degenerate key can
 * have signed anything, so only what is accepted is checked. */
static void try_host_key(struct slice input)
{
    static const char *const types[][2] = {{"ssh-ed25519-cert-v01@openssh.com", "ssh-ed25519"},
                                           {"ssh-ed25519", "ssh-ed25519"},
                                           {"ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256"},
                                           {"ssh-rsa", "rsa-sha2-256"}};
    CLEANUP(known_host_free) struct known_host known = {0};
    AUTO_BUF struct buf key = {0}, signature = {0};

    known_host_add_lines(&known, input);

    const char *const *type = types[slice_big_endian(slice_take(&input, 1)) % COUNT_OF(types)];

    ssh_add_string(&key, slice_of(type[0]));
    buf_add(&key, slice_take(&input, slice_big_endian(slice_take(&input, 1))));
    ssh_add_string(&signature, slice_of(type[1]));
    ssh_add_string(&signature, input);
    (void)!host_key_has_signed(buf_slice(&key), buf_slice(&signature), S("session"));
    CHECK(!known_host_accepts(&known, buf_slice(&key), "host", 1) || buf_len(&known.keys) ||
          buf_len(&known.authorities));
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
    try_login(input);
    try_host_key(input);
    git_command_holds_secret(email, false);
    update(&first, input, email);
    update(&second, buf_slice(&first), email);
    CHECK(slice_equal(buf_slice(&first), buf_slice(&second)));
}
