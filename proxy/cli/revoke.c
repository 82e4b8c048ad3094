/* keymoat revoke: end one token, or one client's tokens, at every gateway that shares a store or a
 * state folder. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "redact/utf16.h"
#include "store/budget_table.h"
#include "store/revocation_client.h"
#include "json/writer.h"

/* Where the entries are: a store if the settings have a name, and otherwise the folder. */
struct place {
    struct store_settings store;
    char *folder;
};

struct entry {
    struct revocation_name name;
    time_t until;
};

struct time_text {
    char text[sizeof("1970-01-01T00:00:00Z")];
};

static struct time_text format_time(time_t when)
{
    struct time_text out = {""};
    struct tm parts;

    if (gmtime_r(&when, &parts))
        strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%SZ", &parts);
    return out;
}

/* What is to be revoked. */

/* What can be no client's name is taken for a JWT's claim, such as `idp|42`, and encoded as that.
 */
static bool name_client(const struct arguments *arguments, struct entry *entry, struct error *error)
{
    const char *client = arguments->client;
    struct token token;

    if (arguments->operands.count)
        return error_set(error, "give a token, or --policy and --client, but not both");
    if (!arguments->token_policy || !arguments->client)
        return error_set(error, "give --policy and --client together: other policies may have a "
                                "client of the same name");
    if (!token_is_name(slice_of(arguments->token_policy)))
        return error_set(error, "--policy takes a policy's name, not its file: " TOKEN_NAME_RULE);
    if (!token_is_client(slice_of(client)) && token_name_client(&token, slice_of(client)))
        client = token.client;
    if (!token_is_client(slice_of(client)))
        return error_set(error, "--client takes the name that the log has: %s", TOKEN_CLIENT_RULE);
    entry->name = revocation_name_client(arguments->token_policy, client);
    return true;
}

static struct slice without_blanks(struct slice text)
{
    slice_skip(&text, S("\xef\xbb\xbf"));
    while (text.len && strchr(" \t\r\n", text.ptr[0]))
        slice_take(&text, 1);
    while (text.len && strchr(" \t\r\n", text.ptr[text.len - 1]))
        text.len--;
    return text;
}

static bool name_token(const struct arguments *arguments, struct entry *entry, struct error *error)
{
    CLEANUP(buf_wipe) struct buf input = {0}, decoded = {0};
    const char *operand = arguments->operands.count ? arguments->operands.items[0] : "-";
    struct token token;

    if (arguments->operands.count > 1 || (!arguments->operands.count && isatty(STDIN_FILENO)))
        return error_set(error, "give one token, or --policy and --client; see 'keymoat revoke "
                                "--help'");
    if (strcmp(operand, "-") != 0)
        buf_add(&input, slice_of(operand));
    else if (!fd_read_all(STDIN_FILENO, 2 * TOKEN_MAX, &input))
        return error_errno(error, "cannot read a token from standard input");

    struct slice text =
        without_blanks(buf_slice(utf16_decode(&decoded, buf_slice(&input)) ? &decoded : &input));

    if (token_is_id(text)) {
        memcpy(entry->name.text, text.ptr, text.len);
        return true;
    }
    if (!token_claims(text, &token))
        return error_set(error,
                         "expected one token, a JWT, or the %d hex digits of a token's id; for a "
                         "client, give --policy NAME --client NAME",
                         TOKEN_ID_DIGITS);
    memcpy(entry->name.text, token.id, sizeof(token.id));
    entry->until = MIN(MAX(token.expiry, 1), REVOCATION_FOREVER);
    return !arguments->ttl ||
           error_set(error, "--ttl is for an id or a client: a token's entry lapses with it");
}

/* An id or a client does not say when its tokens expire, so by default its entry stays. */
static bool read_entry(const struct arguments *arguments, struct entry *entry, struct error *error)
{
    bool is_client = arguments->token_policy || arguments->client;
    uint64_t ttl_ms;

    entry->until = REVOCATION_FOREVER;
    if (!(is_client ? name_client : name_token)(arguments, entry, error))
        return false;
    if (arguments->undo)
        entry->until = 0;
    if (!arguments->ttl)
        return true;
    if (arguments->undo)
        return error_set(error, "--undo takes no --ttl");
    if (!resource_parse(RESOURCE_TIMEOUT, slice_of(arguments->ttl), &ttl_ms, error))
        return error_set(error, "--ttl: %s", error->text);
    entry->until = MIN(time(NULL) + (time_t)((ttl_ms + 999) / 1000), REVOCATION_FOREVER);
    return true;
}

/* Where. */

static void place_free(struct place *place)
{
    store_settings_free(&place->store);
    free(place->folder);
}

static bool place_find(struct place *place, const struct arguments *arguments, struct error *error)
{
    return store_settings_read(&place->store, &arguments->store, error) &&
           (place->store.name || (place->folder = state_folder(arguments, error)));
}

/* An entry that no gateway reads would only seem to revoke. */
static bool check_folder(const char *folder, struct error *error)
{
    AUTO_FREE char *path = mem_format("%s/" BUDGET_TABLE_FILE, folder);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0 && errno != ENOENT)
        return error_errno(error, "cannot read %s", path);

    enum revocation_source source = budget_table_source(&(struct budget_table){.fd = fd});

    if (source == REVOCATIONS_UNREAD)
        return error_set(
            error,
            "no gateway has run with --tokens and the state folder %s; give the gateway's "
            "--state, or its --store",
            folder);
    return source != REVOCATIONS_IN_STORE ||
           error_set(error, "the gateway in %s uses a store; give its --store", folder);
}

/* Changing an entry. */

static void report(const struct place *place, const struct entry *entry,
                   const struct revocation_change *change)
{
    const char *where = place->folder ? place->folder : place->store.name;
    struct slice client = slice_of(entry->name.text), first;
    AUTO_FREE char *what =
        slice_split(&client, '~', &first)
            ? mem_format("the client %.*s of the policy %.*s", SLICE_ARG(client), SLICE_ARG(first))
            : mem_format("the token %s", entry->name.text);

    if (!change->after)
        print_line(PRINT_NOTICE, "%s is no longer revoked in %s", what, where);
    else if (change->after == REVOCATION_FOREVER)
        print_line(PRINT_NOTICE, "%s is revoked until --undo takes that back; stored in %s", what,
                   where);
    else
        print_line(PRINT_NOTICE, "%s is revoked until %s; stored in %s", what,
                   format_time(change->after).text, where);
}

static bool put(const struct place *place, const struct entry *entry, struct error *error)
{
    const char *name = entry->name.text;
    struct revocation_change change = {0};

    if (entry->until && entry->until <= time(NULL)) {
        print_line(PRINT_NOTICE, "the token %s expired at %s, so nothing is stored", name,
                   format_time(entry->until).text);
        return true;
    }
    if (!place->folder && !revocation_client_put(&place->store, name, entry->until, &change, error))
        return false;
    if (place->folder && !(check_folder(place->folder, error) &&
                           revocation_file_put(place->folder, name, entry->until, &change, error)))
        return error_set(error, "nothing is stored: %s", error->text);
    if (!change.before && !change.after)
        return error_set(error, "there is no such entry to take back; see 'keymoat revoke --list'");
    report(place, entry, &change);
    return true;
}

/* Listing them. */

static void print_json(const struct revocation *revocation)
{
    AUTO_BUF struct buf out = {0};
    struct json_writer json = {.out = &out};
    struct slice client = slice_of(revocation->name), first;

    json_begin_object(&json, NULL);
    if (slice_split(&client, '~', &first)) {
        json_write_text(&json, "policy", first);
        json_write_text(&json, "client", client);
    } else {
        json_write_text(&json, "id", first);
    }
    if (revocation->until != REVOCATION_FOREVER)
        json_write_string(&json, "until", format_time(revocation->until).text);
    json_end_object(&json);
    puts(buf_string(&out));
}

/* The time, and then what to give to --undo. */
static void print_text(const struct revocation *revocation)
{
    struct slice client = slice_of(revocation->name), first;
    struct time_text until = format_time(revocation->until);

    printf("%-20s  ", revocation->until == REVOCATION_FOREVER ? "never" : until.text);
    if (slice_split(&client, '~', &first))
        printf("--policy %.*s --client %.*s\n", SLICE_ARG(first), SLICE_ARG(client));
    else
        puts(revocation->name);
}

static bool list(const struct place *place, bool as_json, struct error *error)
{
    CLEANUP(revocations_free) struct revocations revocations = {0};

    if (place->folder ? !check_folder(place->folder, error) ||
                            !revocation_file_read(place->folder, &revocations, error)
                      : !revocation_client_read(&place->store, &revocations, error))
        return false;
    FOR_EACH_REVOCATION (each, revocations)
        (as_json ? print_json : print_text)(each);
    return true;
}

static bool check_usage(const struct arguments *arguments, struct entry *entry, struct error *error)
{
    if (!arguments->list)
        return arguments->json ? error_set(error, "--json is for --list")
                               : read_entry(arguments, entry, error);
    return !(arguments->operands.count || arguments->token_policy || arguments->client ||
             arguments->ttl || arguments->undo) ||
           error_set(error, "--list shows every entry, and changes none");
}

static int revoke_or_list(const struct arguments *arguments)
{
    CLEANUP(place_free) struct place place = {0};
    struct entry entry = {0};
    struct error error;

    if (!check_usage(arguments, &entry, &error) || !place_find(&place, arguments, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }
    if (arguments->list ? list(&place, arguments->json, &error) : put(&place, &entry, &error))
        return EXIT_SUCCESS;
    print_line(PRINT_ERROR, "%s", error.text);
    return EXIT_FAILURE;
}

static const struct option_spec revoke_option_specs[] = {
    {"policy", 'p', OPTION_VALUE, ARGUMENT(token_policy), "NAME", "the policy of that client"},
    {"client", 0, OPTION_VALUE, ARGUMENT(client), "NAME",
     "revoke every token of this client, later ones too"},
    {"ttl", 0, OPTION_VALUE, ARGUMENT(ttl), "TIME",
     "how long the entry for an id or a client lasts (default: until --undo)"},
    {"undo", 0, OPTION_FLAG, ARGUMENT(undo), NULL, "take the entry back"},
    {"list", 0, OPTION_FLAG, ARGUMENT(list), NULL, "show the entries, and when each lapses"},
    {0},
};

const struct command command_revoke = {
    .name = "revoke",
    .operands = "[TOKEN | ID | -]",
    .summary = "End a token or a client at every replica of a gateway",
    .example = "keymoat revoke --policy team-a --client build-42",
    .options = {revoke_option_specs, store_option_specs, state_option_specs, json_option_specs},
    .usage_status = STATUS_USAGE,
    .run = revoke_or_list,
};
