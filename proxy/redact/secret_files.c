#include "redact/secret_files.h"

#include "base/ascii.h"
#include "redact/cursor.h"
#include "redact/secret_patterns.h"
#include "redact/utf16.h"

/* clang-format off */
#define LOGIN_FILES(X) \
    X(".claude/.credentials.json") \
    X(".claude.json") \
    X(".claude.json.backup") \
    X(".codex/auth.json") \
    X(".codex/.credentials.json") \
    X(".gemini/oauth_creds.json") \
    X(".gemini/mcp-oauth-tokens.json") \
    X(".qwen/oauth_creds.json") \
    X(".copilot/config.json") \
    X(".config/github-copilot/apps.json") \
    X(".config/github-copilot/hosts.json") \
    X(".local/share/opencode/auth.json") \
    X(".local/share/opencode/mcp-auth.json") \
    X(".local/share/amp/secrets.json") \
    X(".config/cursor/auth.json") \
    X(".config/goose/secrets.yaml") \
    X(".config/gh/hosts.yml") \
    X(".config/hub") \
    X(".config/glab-cli/config.yml") \
    X(".git-credentials") \
    X(".config/git/credentials") \
    X(".aws/credentials") \
    X(".config/gcloud/application_default_credentials.json") \
    X(".config/gcloud/credentials.db") \
    X(".config/gcloud/access_tokens.db") \
    X(".azure/accessTokens.json") \
    X(".azure/msal_token_cache.json") \
    X(".azure/msal_token_cache.bin") \
    X(".azure/service_principal_entries.json") \
    X(".docker/config.json") \
    X(".dockercfg") \
    X(".config/containers/auth.json") \
    X(".config/helm/registry/config.json") \
    X(".kube/config") \
    X(".cargo/credentials") \
    X(".cargo/credentials.toml") \
    X(".gem/credentials") \
    X(".local/share/gem/credentials") \
    X(".config/composer/auth.json") \
    X(".composer/auth.json") \
    X(".config/pypoetry/auth.toml") \
    X(".local/share/uv/credentials/credentials.toml") \
    X(".m2/settings-security.xml") \
    X(".cache/huggingface/token") \
    X(".cache/huggingface/stored_tokens") \
    X(".huggingface/token") \
    X(".kaggle/kaggle.json") \
    X(".terraform.d/credentials.tfrc.json") \
    X(".pulumi/credentials.json") \
    X(".vault-token") \
    X(".config/doctl/config.yaml") \
    X(".config/rclone/rclone.conf") \
    X(".config/netlify/config.json") \
    X(".local/share/com.vercel.cli/auth.json") \
    X(".config/.wrangler/config/default.toml") \
    X(".wrangler/config/default.toml") \
    X(".fly/config.yml") \
    X(".config/stripe/config.toml") \
    X(".config/configstore/firebase-tools.json") \
    X(".supabase/access-token") \
    X(".config/sops/age/keys.txt")

#define NAME(name)    name,
#define LOGIN(name)   {S_INIT("/" name), SECRET_FILE_HIDDEN},
#define SETTINGS(end) {S_INIT(end), SECRET_FILE_SETTINGS}
#define KEY(end)      {S_INIT(end), SECRET_FILE_KEY}
#define HIDDEN(end)   {S_INIT(end), SECRET_FILE_HIDDEN}

const char *const secret_login_files[] = {LOGIN_FILES(NAME) NULL};

/* How a path ends, in any letter case. The first row that matches decides. */
static const struct ending {
    struct slice text;
    enum secret_file kind;
} endings[] = {
    LOGIN_FILES(LOGIN)
    HIDDEN("/.credentials.json"), HIDDEN("/.env.keys"), HIDDEN("/.vault_pass"),
    HIDDEN("/.vault-pass"), HIDDEN("/.vault_pass.txt"), HIDDEN("/.vault_password"),
    HIDDEN("/master.key"), HIDDEN("/kubeconfig"), HIDDEN(".kubeconfig"), HIDDEN("/secring.gpg"),

    /* Builds need these two, and neither holds a secret. */
    {S_INIT("/debug.keystore"), SECRET_FILE_NONE}, {S_INIT("truststore.jks"), SECRET_FILE_NONE},
    HIDDEN(".p12"), HIDDEN(".pfx"), HIDDEN(".jks"), HIDDEN(".jceks"), HIDDEN(".keystore"),
    HIDDEN(".kdbx"), HIDDEN(".keytab"),

    SETTINGS(".env"), SETTINGS("/.envrc"), SETTINGS("/.flaskenv"), SETTINGS("/.dev.vars"),
    SETTINGS("/.secrets"), SETTINGS("/.Renviron"), SETTINGS("/.npmrc"), SETTINGS("/.yarnrc"),
    SETTINGS("/.yarnrc.yml"), SETTINGS("/.netrc"), SETTINGS("/_netrc"), SETTINGS("/.pypirc"),
    SETTINGS("/.pgpass"), SETTINGS("/.pg_service.conf"), SETTINGS("/.my.cnf"), SETTINGS("/.s3cfg"),
    SETTINGS("/.boto"), SETTINGS("/.sentryclirc"), SETTINGS("/.databrickscfg"),
    SETTINGS("/.terraformrc"), SETTINGS(".tfvars"), SETTINGS(".tfvars.json"),
    SETTINGS("/pip.conf"), SETTINGS("/.bundle/config"), SETTINGS("/.gradle/gradle.properties"),
    SETTINGS("/keystore.properties"), SETTINGS("/key.properties"), SETTINGS("/.secrets.toml"),
    SETTINGS("/.streamlit/secrets.toml"), SETTINGS("/config/secrets.yml"),
    SETTINGS("/local.settings.json"), SETTINGS("mise.local.toml"), SETTINGS("mise.toml"),
    SETTINGS("mise/config.toml"), SETTINGS("mise/config.local.toml"),
    SETTINGS("/.mcp.json"), SETTINGS("/mcp.json"), SETTINGS("/.claude/settings.json"),
    SETTINGS("/.claude/settings.local.json"), SETTINGS("/.codex/config.toml"),
    SETTINGS("/.gemini/settings.json"), SETTINGS("/opencode.json"), SETTINGS("/env.local"),

    KEY(".pem"), KEY(".key"), KEY(".ppk"), KEY(".p8"), KEY(".pk8"), KEY(".pkcs8"), KEY(".der"),
    KEY(".asc"), KEY(".gpg"), KEY(".pgp"), KEY(".priv"), KEY(".private"), KEY(".agekey"),
    KEY(".jwk"), KEY("jwks.json"), KEY("key"), KEY("key.txt"), KEY("keys.txt"), KEY("key.json"),
    KEY("credentials.json"), KEY("creds.json"), KEY("/sa.json"), KEY("-sa.json"), KEY("_sa.json"),
    KEY("_rsa"), KEY("_dsa"), KEY("_ecdsa"), KEY("_ed25519"), KEY("-rsa"), KEY("-ed25519"),
    KEY(".rsa"), KEY("/identity"),
};

/* Folders, wherever they are, in which any file may be a secret. */
static const struct ending folders[] = {
    KEY("/.ssh/"), HIDDEN("/.gnupg/private-keys-v1.d/"), HIDDEN("/.aws/sso/cache/"),
    HIDDEN("/.aws/cli/cache/"), HIDDEN("/.aws/login/cache/"), HIDDEN("/.claude/backups/"),
    HIDDEN("/.config/gcloud/legacy_credentials/"), HIDDEN("/.local/share/keyrings/"),
};

/* Prefixes of dotenv files' names. An environment's name, such as "local", follows. */
static const struct slice dotenv_starts[] = {
    S_INIT(".env."), S_INIT(".env-"), S_INIT(".env_"), S_INIT(".env~"), S_INIT(".envrc."),
    S_INIT(".dev.vars."), S_INIT(".secrets."), S_INIT(".npmrc."), S_INIT(".env "),
};

static const struct slice example_words[] = {
    S_INIT("example"), S_INIT("examples"), S_INIT("sample"), S_INIT("template"), S_INIT("tmpl"),
    S_INIT("tpl"), S_INIT("dist"), S_INIT("schema"), S_INIT("j2"), S_INIT("jinja"), S_INIT("erb"),
};

static const struct slice source_extensions[] = {
    S_INIT("ts"), S_INIT("tsx"), S_INIT("mts"), S_INIT("cts"), S_INIT("js"), S_INIT("jsx"),
    S_INIT("mjs"), S_INIT("cjs"), S_INIT("py"), S_INIT("rb"), S_INIT("go"), S_INIT("rs"),
    S_INIT("php"), S_INIT("c"), S_INIT("h"), S_INIT("java"), S_INIT("md"), S_INIT("html"),
    S_INIT("map"), S_INIT("baseline"),
};
/* clang-format on */

static bool is_among(struct slice word, const struct slice *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (slice_equal_nocase(word, words[i]))
            return true;
    return false;
}

static bool is_example_or_source(struct slice name)
{
    struct slice word = {0};

    for (; name.len; slice_take(&name, 1)) {
        size_t len = 0;

        while (len < name.len && ascii_is_alnum(name.ptr[len]))
            len++;
        word = slice_take(&name, len);
        if (is_among(word, example_words, COUNT_OF(example_words)))
            return true;
    }
    return is_among(word, source_extensions, COUNT_OF(source_extensions));
}

static enum secret_file kind_by_ending(struct slice path)
{
    char last = ascii_lower(path.ptr[path.len - 1]);

    for (const struct ending *row = endings; row < endings + COUNT_OF(endings); row++) {
        size_t len = row->text.len;

        if (row->text.ptr[len - 1] == last && len <= path.len &&
            ascii_lower(path.ptr[path.len - len]) == row->text.ptr[0] &&
            slice_equal_nocase((struct slice){path.ptr + path.len - len, len}, row->text))
            return row->kind;
    }
    return SECRET_FILE_NONE;
}

static enum secret_file kind_by_folder(const char *path)
{
    for (const char *at = path; (at = strstr(at, "/.")); at++)
        for (const struct ending *row = folders; row < folders + COUNT_OF(folders); row++)
            if (at[2] == row->text.ptr[2] && strncmp(at, row->text.ptr, row->text.len) == 0)
                return row->kind;
    return SECRET_FILE_NONE;
}

/* Google names a service account's key for its project and twelve hex digits. */
static bool may_be_account_key(struct slice name)
{
    size_t digits = 0;

    if (!slice_ends(name, S(".json")))
        return false;
    name.len -= strlen(".json");
    while (digits < name.len && ascii_hex_value(name.ptr[name.len - 1 - digits]) >= 0)
        digits++;
    return (digits == 12 && name.len > 13 && name.ptr[name.len - 13] == '-') ||
           slice_contains(name, S("ccount")) || slice_contains(name, S("adminsdk"));
}

static enum secret_file kind_by_start(struct slice name)
{
    for (size_t i = 0; name.ptr[0] == '.' && i < COUNT_OF(dotenv_starts); i++)
        if (slice_starts_nocase(name, dotenv_starts[i]))
            return SECRET_FILE_SETTINGS;
    if (slice_starts(name, S("#.env")) || slice_starts(name, S("..env"))) /* an editor's own copy */
        return SECRET_FILE_SETTINGS;
    if (slice_contains(name, S(".env."))) /* api.env.local, but not vite.env.json */
        return slice_ends(name, S(".local")) || slice_ends(name, S(".bak")) ? SECRET_FILE_SETTINGS
                                                                            : SECRET_FILE_NONE;
    if (slice_starts(name, S("client_secret")) && slice_ends(name, S(".json")))
        return SECRET_FILE_SETTINGS;
    if (slice_starts(name, S("id_")))
        return slice_ends(name, S(".pub")) ? SECRET_FILE_NONE : SECRET_FILE_KEY;
    return may_be_account_key(name) ? SECRET_FILE_KEY : SECRET_FILE_NONE;
}

enum secret_file secret_file_kind(const char *path)
{
    const char *slash = strrchr(path, '/');
    struct slice name = slice_of(slash ? slash + 1 : path);

    if (name.len == 0)
        return SECRET_FILE_NONE;

    enum secret_file kind = kind_by_ending(slice_of(path));

    /* Rails keeps a master key for each environment in that folder. */
    if (kind == SECRET_FILE_KEY && slice_ends(name, S(".key")) &&
        strstr(path, "/config/credentials/"))
        return SECRET_FILE_HIDDEN;
    if (kind == SECRET_FILE_HIDDEN || kind == SECRET_FILE_KEY)
        return kind;

    enum secret_file by_folder = kind_by_folder(path);

    if (by_folder == SECRET_FILE_HIDDEN)
        return by_folder;
    if (kind == SECRET_FILE_NONE)
        kind = kind_by_start(name);
    return kind != SECRET_FILE_NONE && !is_example_or_source(name) ? kind : by_folder;
}

/* Drop the tag and the length of a DER element, if it has that tag. */
static bool enter_der(struct slice *rest, char tag)
{
    if (rest->len < 2 || rest->ptr[0] != tag)
        return false;

    uint8_t length = (uint8_t)rest->ptr[1];

    slice_take(rest, 2U + (length & 0x80 ? length & 0x7fU : 0));
    return true;
}

/* PKCS #1, PKCS #8 and SEC 1 keys start with a version of 0 or 1, which public keys and
 * certificates do not. An encrypted key starts with the identifier of PKCS #5. */
static bool is_der_key(struct slice content)
{
    if (!enter_der(&content, 0x30))
        return false;
    return slice_starts(content, S("\x02\x01\x00")) || slice_starts(content, S("\x02\x01\x01")) ||
           (enter_der(&content, 0x30) &&
            slice_starts(content, S("\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x05")));
}

/* A packet of type 5, with a length of one or two bytes, and then its version (RFC 9580). */
static bool is_openpgp_key(struct slice content)
{
    if (content.len < 4)
        return false;

    uint8_t tag = (uint8_t)content.ptr[0];
    bool is_long = tag == 0x95 || (tag == 0xc5 && (uint8_t)content.ptr[1] >= 192);
    char version = content.ptr[2 + is_long];

    return (tag == 0x94 || tag == 0x95 || tag == 0xc5) && version >= 4 && version <= 6;
}

/* WireGuard's keys, and many applications' keys, are a single line of hex or base64 with no
 * header. */
static bool is_bare_key(struct slice content)
{
    slice_skip(&content, S("\xef\xbb\xbf"));
    while (content.len && ascii_is_control(content.ptr[content.len - 1]))
        content.len--;
    content = slice_trim(content);
    for (size_t i = 0; i < content.len; i++)
        if (!ascii_is_alnum(content.ptr[i]) && !byte_is_in("+/=_-.", content.ptr[i]))
            return false;
    return content.len <= 128 && (secret_looks_random(content) || secret_pattern_in(content));
}

static bool has_marked_key(struct slice text)
{
    static const struct slice marks[] = {
        S_INIT("PRIVATE KEY-----"),   S_INIT("PRIVATE KEY BLOCK-----"),
        S_INIT("PRIVATE KEY ----"),   S_INIT("PuTTY-User-Key-File-"),
        S_INIT("AGE-SECRET-KEY-"),    S_INIT("SSH PRIVATE KEY FILE FORMAT"),
        S_INIT("OpenVPN Static key"), S_INIT("encrypted secret key"),
        S_INIT("\"refresh_token\":"), S_INIT("\"client_secret\":"),
    };

    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (slice_contains(text, marks[i]))
            return true;
    return slice_contains(text, S("\"kty\"")) && /* a JSON Web Key, with its private part */
           (slice_contains(text, S("\"d\"")) || slice_contains(text, S("\"k\"")));
}

bool secret_file_has_key(struct slice content)
{
    CLEANUP(buf_wipe) struct buf text = {0};

    if (is_der_key(content) || is_openpgp_key(content) || has_marked_key(content) ||
        is_bare_key(content))
        return true;
    return utf16_decode(&text, content) &&
           (has_marked_key(buf_slice(&text)) || is_bare_key(buf_slice(&text)));
}
