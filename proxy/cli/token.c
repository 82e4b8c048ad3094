/* keymoat token: let one client use one of a gateway's policies for a while. */
#include "auth/token.h"

#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "auth/token_keys.h"
#include "base/encode.h"
#include "base/exit_status.h"
#include "base/print.h"
#include "ca/authority.h"
#include "cli/common_options.h"
#include "creds/placeholder.h"
#include "json/writer.h"

static bool fill_in_token(struct token *token, const struct arguments *arguments,
                          struct error *error)
{
    AUTO_BUF struct buf id = {0};
    char random[TOKEN_ID_DIGITS / 2];
    uint64_t ttl_ms = TOKEN_TTL_MS;

    if (arguments->operands.count)
        return error_set(error, "token takes only options; see 'keymoat token --help'");
    if (!arguments->token_policy)
        return error_set(error, "--policy takes the name of a tenant or a policy, as in: %s",
                         command_token.example);
    if (!token_is_name(slice_of(arguments->token_policy)))
        return error_set(error, "--policy takes the 'name' that a policy states, not its file: "
                                "" TOKEN_NAME_RULE);
    if (arguments->client && !token_is_client(slice_of(arguments->client)))
        return error_set(error, "--client takes %s", TOKEN_CLIENT_RULE);
    if (arguments->ttl &&
        !resource_parse(RESOURCE_TIMEOUT, slice_of(arguments->ttl), &ttl_ms, error))
        return error_set(error, "--ttl: %s", error->text);
    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return error_errno(error, "cannot get random bytes");

    encode_hex(&id, (struct slice){random, sizeof(random)});
    snprintf(token->id, sizeof(token->id), "%s", buf_string(&id));
    snprintf(token->policy, sizeof(token->policy), "%s", arguments->token_policy);
    snprintf(token->client, sizeof(token->client), "%s",
             arguments->client ? arguments->client : token->id);
    token->issued = time(NULL);
    token->expiry = token->issued + (time_t)((ttl_ms + 999) / 1000);
    return read_session(arguments, &token->session, error);
}

/* A new identity is made whole, so that replicas can then share it read-only. */
static bool open_identity(const char *folder, struct token_keys *keys, struct error *error)
{
    AUTO_FREE char *path = mem_format("%s/" TOKEN_KEY_FILE, folder);

    if (access(path, F_OK) != 0) {
        CLEANUP(keyfile_wipe) struct keyfile unused = {0};
        struct authority *authority = authority_open(folder, error);
        bool made = authority && placeholder_key_open(folder, NULL, &unused, error) &&
                    keyfile_create(path, error);

        authority_free(authority);
        if (!made)
            return false;
        print_line(PRINT_NOTICE,
                   "made a token key in %s; give the gateway that folder as --identity", folder);
    }
    return token_keys_read(NULL, path, keys, error);
}

static void print_json(const struct token *token, struct slice text, const char *expiry)
{
    CLEANUP(buf_wipe) struct buf out = {0};
    struct json_writer json = {.out = &out};

    json_begin_object(&json, NULL);
    json_write_text(&json, "token", text);
    json_write_string(&json, "id", token->id);
    json_write_string(&json, "policy", token->policy);
    json_write_string(&json, "client", token->client);
    json_write_string(&json, "expires", expiry);
    session_values_write(&json, &token->session);
    json_end_object(&json);
    puts(buf_string(&out));
}

static void print(const struct token *token, const struct keyfile *key, bool as_json)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    char expiry[sizeof("1970-01-01T00:00:00Z")] = "";
    struct tm parts;

    if (gmtime_r(&token->expiry, &parts))
        strftime(expiry, sizeof(expiry), "%Y-%m-%dT%H:%M:%SZ", &parts);
    token_write(&text, token, key);
    if (as_json) {
        print_json(token, buf_slice(&text), expiry);
    } else {
        print_line(PRINT_NOTICE, "token %s expires at %s", token->id, expiry);
        puts(buf_string(&text));
    }
}

static int mint(const struct arguments *arguments)
{
    CLEANUP(token_keys_wipe) struct token_keys keys = {0};
    struct token token = {0};
    struct error error;
    AUTO_FREE char *identity =
        arguments->identity ? mem_strdup(arguments->identity) : state_folder(arguments, &error);

    if (!identity || !fill_in_token(&token, arguments, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }
    if (!open_identity(identity, &keys, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return EXIT_FAILURE;
    }
    print(&token, &keys.items[0], arguments->json);
    return EXIT_SUCCESS;
}

static const struct option_spec token_option_specs[] = {
    {"policy", 'p', OPTION_VALUE, ARGUMENT(token_policy), "NAME", "the policy that it may use"},
    {"ttl", 0, OPTION_VALUE, ARGUMENT(ttl), "TIME", "how long it lasts (default: 1h)"},
    {"client", 0, OPTION_VALUE, ARGUMENT(client), "NAME",
     "whom the log names and the limits count (default: the token's id)"},
    {"set", 0, OPTION_REPEATED, ARGUMENT(session), "KEY=VALUE",
     "a value for the policy's {session:KEY}"},
    {"identity", 0, OPTION_VALUE, ARGUMENT(identity), "DIR",
     "the gateway's folder of keys (default: the state folder)"},
    {0},
};

const struct command command_token = {
    .name = "token",
    .operands = "",
    .summary = "Make a client's token for a gateway",
    .example = "keymoat token --policy team-a --client build-42 --ttl 1h",
    .options = {token_option_specs, state_option_specs, json_option_specs},
    .usage_status = STATUS_USAGE,
    .run = mint,
};
