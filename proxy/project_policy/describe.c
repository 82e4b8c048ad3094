/* Settings are taken from the documents, so that a key which has no wording here is still shown.
 * Secrets are taken from the compiled rules, which know where each one can end up. */
#include "project_policy/describe.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/escape.h"
#include "config/policy_text.h"
#include "config/schema.h"
#include "project/describe.h"

/* What is most dangerous comes last, where a long policy cannot push it off the screen. */
enum section {
    PRESETS,
    HOSTS,
    PORTS,
    OTHERS,
    FILES,
    LOOSENED,
    SECRETS,
    PROGRAMS,
    SECTION_COUNT,
    UNSHOWN = SECTION_COUNT,
};

static const char *const headings[SECTION_COUNT] = {
    [PRESETS] = "Built-in presets",
    [HOSTS] = "Hosts that can be reached",
    [PORTS] = "Ports that are published on this machine",
    [OTHERS] = "Other settings",
    [FILES] = "Files",
    [LOOSENED] = "Protections that are loosened",
    [SECRETS] = "Secrets, and where they are sent",
    [PROGRAMS] = "Programs that are run as you, outside the sandbox",
};

/* A key is named by its path. That of a service's key starts with a dot. */
static const struct wording {
    const char *key, *value; /* with a value, the row is only for that one */
    enum section section;
    const char *text;
} wordings[] = {
    {"version", NULL, UNSHOWN, NULL},
    {"tests", NULL, UNSHOWN, NULL},
    {".hosts", NULL, UNSHOWN, NULL},
    {".allow", NULL, UNSHOWN, NULL},
    {".extend", NULL, UNSHOWN, NULL},
    {".credential", NULL, UNSHOWN, NULL},
    {"publish", NULL, PORTS, "the sandbox's port"},
    {"home", NULL, FILES, "writes in the private home"},
    {"user_files", NULL, FILES, "copies from your own home"},
    {"fs.deny", NULL, FILES, "hides"},
    {"audit.anchor", NULL, FILES, "appends the log's hashes to"},
    {"fs.secrets", "show", LOOSENED, "secret files, such as .env, are not masked"},
    {"fs.git", "writable", LOOSENED, "changes to git's hooks and settings take effect unasked"},
    {"env.mode", "passthrough", LOOSENED, "variables that look like secrets are passed in"},
    {"env.allow", NULL, LOOSENED, "passes in, even if it is secret, the variable"},
    {"sandbox.nested", "true", LOOSENED, "the command may make sandboxes of its own"},
    {"sandbox.observe", "false", LOOSENED, "its calls on files are not observed"},
    {"agent.name", NULL, LOOSENED, "uses the private home of the agent"},
    {"upstream.proxy", NULL, LOOSENED, "sends all traffic through the proxy"},
    {"upstream.dns", NULL, LOOSENED, "looks names up at"},
    {"upstream.ca_files", NULL, LOOSENED, "trusts, for every host, the certificates in"},
    {"upstream.allow_addresses", NULL, LOOSENED, "may reach the private addresses"},
    {"upstream.connect_to", NULL, LOOSENED, "dials one host in place of another:"},
    {".ca_files", NULL, LOOSENED, "trusts the certificates in"},
    {".allow_addresses", NULL, LOOSENED, "may reach the private addresses"},
    {".connect_to", NULL, LOOSENED, "dials, in place of its hosts,"},
    {".foreign_credentials", NULL, LOOSENED, "passes keys that are not yours:"},
    {"ssh.hosts", NULL, SECRETS,
     "your SSH keys: to log in, even at a private address, and run or push anything unseen, as"},
    {".client_cert", NULL, SECRETS, "shows its hosts the client certificate"},
    {".client_key", NULL, SECRETS, "signs with the private key"},
};

struct description {
    struct buf sections[SECTION_COUNT];
};

PRINTF(3, 4)
static void say(struct description *description, enum section section, const char *format, ...)
{
    struct buf *out = &description->sections[section];
    AUTO_FREE char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        mem_fail();
    va_end(arguments);
    buf_add(out, S("  "));
    escape_printable(out, slice_of(text));
    buf_add_byte(out, '\n');
}

/* NOLINTBEGIN(misc-no-recursion): a policy that loads nests no deeper than its keys do. */
static void add_value(struct buf *out, const struct node *node, bool is_nested)
{
    const char *brackets = node->kind == NODE_MAP ? "{}" : "[]";
    bool has_brackets = node->kind == NODE_MAP || (node->kind == NODE_LIST && is_nested);

    buf_add(out, slice_of(node->text));
    buf_add(out, (struct slice){brackets, has_brackets});
    FOR_EACH (child, node->children) {
        buf_add(out, child == node->children.items ? S("") : S(", "));
        add_value(out, *child, true);
        if (node->kind == NODE_MAP) {
            buf_add(out, S(": "));
            add_value(out, (*child)->value, true);
        }
    }
    buf_add(out, (struct slice){brackets + 1, has_brackets});
}
/* NOLINTEND(misc-no-recursion) */

/* On one line, for free(). `node` may be NULL. */
static char *text_of(const struct node *node)
{
    AUTO_BUF struct buf text = {0};

    if (node)
        add_value(&text, node, false);
    return slice_dup(buf_slice(&text));
}

static bool has_value(const struct wording *row, const struct node *node)
{
    if (strcmp(row->value, "true") == 0 || strcmp(row->value, "false") == 0)
        return schema_is_true(node) == (strcmp(row->value, "true") == 0);
    return slice_equal(slice_of(node->text), slice_of(row->value));
}

static void describe_setting(struct description *description, const char *owner, const char *key,
                             const struct node *node)
{
    AUTO_FREE char *value = text_of(node);

    for (const struct wording *row = wordings; row < wordings + COUNT_OF(wordings); row++) {
        if (strcmp(row->key, key) != 0 || (row->value && !has_value(row, node)))
            continue;
        if (row->section != UNSHOWN && *value)
            say(description, row->section, "%s%s%s%s%s", owner, *owner ? ": " : "", row->text,
                row->value ? "" : " ", row->value ? "" : value);
        return;
    }
    say(description, OTHERS, "%s%s: %s", owner, key, value);
}

static void describe_include(struct description *description, const struct node *node)
{
    AUTO_FREE char *name = slice_dup((struct slice){node->text, strcspn(node->text, "=")});
    const struct preset *preset = loader_names_file(node->text) ? NULL : preset_find(name);

    if (preset && node->text[strlen(name)])
        say(description, HOSTS, "%s, by the preset %s", node->text + strlen(name) + 1, name);
    if (preset)
        say(description, strcmp(name, "server-fetch") == 0 ? LOOSENED : PRESETS, "%s: %.*s", name,
            SLICE_ARG(preset_summary(preset)));
}

static void describe_name(struct description *description, const struct node *node)
{
    if (preset_find(node->text ? node->text : ""))
        say(description, LOOSENED,
            "has the name of the preset %s, and lifts the rules that it does", node->text);
    else
        describe_setting(description, "", "name", node);
}

static void describe_rule(struct description *description, const struct node *node)
{
    struct slice rest = slice_of(node->text), service;

    say(description, HOSTS, "%s", node->text ? node->text : "");
    if (slice_split(&rest, ':', &service) && slice_trim(rest).ptr != rest.ptr)
        say(description, SECRETS, "any of the service %.*s: to%s", SLICE_ARG(service), rest.ptr);
}

static void describe_grant(struct description *description, const struct node *node)
{
    const struct node *path = node->kind == NODE_MAP ? schema_find(node, "path") : node;

    say(description, FILES, "%s %s",
        schema_is_true(schema_find(node, "write")) ? "can read and change" : "can read",
        path->text);
}

static void describe_service(struct description *description, const struct node *name)
{
    AUTO_FREE char *hosts = text_of(schema_find(name->value, "hosts"));
    AUTO_FREE char *rules = text_of(schema_find(name->value, "allow"));
    bool extends = schema_is_true(schema_find(name->value, "extend"));

    if (*hosts || *rules)
        say(description, HOSTS, "%s%s: %s", *hosts ? hosts : "those of the service ",
            *hosts ? "" : name->text,
            strcmp(rules, "all") == 0 ? "any request"
            : *rules                  ? rules
            : extends                 ? "as that service allows"
                                      : "nothing");
    if (extends && *hosts)
        say(description, SECRETS, "any of the service %s: to %s", name->text, hosts);
    FOR_EACH (key, name->value->children) {
        AUTO_FREE char *path = mem_format(".%s", (*key)->text);

        describe_setting(description, name->text, path, (*key)->value);
    }
}

static void describe_key(struct description *description, const char *key, const struct node *node)
{
    static const struct {
        const char *key;
        void (*describe)(struct description *description, const struct node *item);
    } lists[] = {
        {"include", describe_include}, {"allow", describe_rule},       {"name", describe_name},
        {"fs.allow", describe_grant},  {"services", describe_service},
    };

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (strcmp(lists[i].key, key) != 0)
            continue;
        if (node->kind == NODE_TEXT || (node->kind == NODE_MAP && strcmp(key, "services") != 0))
            lists[i].describe(description, node);
        else
            FOR_EACH (item, node->children)
                lists[i].describe(description, *item);
        return;
    }
    describe_setting(description, "", key, node);
}

static void describe_document(struct description *description, const struct node *root)
{
    FOR_EACH (key, root->children) {
        if (!http_list_contains(S("agent,audit,env,fs,sandbox,ssh,upstream"),
                                slice_of((*key)->text))) {
            describe_key(description, (*key)->text, (*key)->value);
            continue;
        }
        FOR_EACH (inner, (*key)->value->children) {
            AUTO_FREE char *path = mem_format("%s.%s", (*key)->text, (*inner)->text);

            describe_key(description, path, (*inner)->value);
        }
    }
}

static void describe_source(struct description *description, struct buf *out,
                            const struct secret_source *source)
{
    AUTO_BUF struct buf command = {0};

    buf_add(out, buf_len(out) ? S(", or ") : S(""));
    FOR_EACH (word, source->helper.command) {
        buf_add(&command, buf_len(&command) ? S(" ") : S(""));
        escape_shell_word(&command, slice_of(*word));
    }
    if (source->kind == SOURCE_COMMAND) {
        say(description, PROGRAMS, "%s", buf_string(&command));
        buf_format(out, "%swhat %s prints", source->fallback ? "if one is needed " : "",
                   source->name);
    } else if (source->kind == SOURCE_DOTENV) {
        buf_format(out, "%s in the file %s", source->key, source->name);
    } else {
        buf_format(out, "the %s %s",
                   source->kind == SOURCE_ENV     ? "variable"
                   : source->kind == SOURCE_LOGIN ? "stored login"
                                                  : "file",
                   source->name);
    }
}

static void describe_credential(struct description *description, const struct service *service,
                                const struct credential *credential)
{
    AUTO_BUF struct buf sources = {0}, hosts = {0};

    FOR_EACH (source, credential->sources)
        describe_source(description, &sources, source);
    if (credential->issuer.url.text)
        buf_format(&hosts, "%s, for a token that goes to ", credential->issuer.url.text);
    FOR_EACH (host, service->hosts)
        buf_format(&hosts, "%s%s", host == service->hosts.items ? "" : ", ",
                   host_format(host).text);
    if (!service->hosts.count)
        buf_format(&hosts, "the hosts of the service %s", service->name);
    if (credential->user) {
        AUTO_FREE char *login = credential_describe_login(credential, NULL);

        buf_format(&hosts, " (%s), with all the rights of that role", login);
    }
    say(description, SECRETS, "%s: to %s", buf_string(&sources), buf_string(&hosts));
    if (credential->plaintext)
        say(description, LOOSENED, "%s may be sent unencrypted", credential->name);
    if (credential->unscrubbed)
        say(description, LOOSENED, "%s is left in replies that repeat it", credential->name);
}

static void describe_secrets(struct description *description, const struct policy *policy)
{
    AUTO_BUF struct buf source = {0};

    FOR_EACH (service, policy->services)
        FOR_EACH (credential, (*service)->credentials)
            describe_credential(description, *service, credential);
    if (policy->proxy.password.name) {
        describe_source(description, &source, &policy->proxy.password);
        say(description, SECRETS, "%s: to the parent proxy", buf_string(&source));
    }
}

/* Several services of a preset may have one source. */
static void add_section(struct buf *out, const char *heading, struct slice lines)
{
    if (lines.len)
        buf_format(out, "%s:\n", heading);
    for (struct slice line, previous = {0}; slice_split(&lines, '\n', &line); previous = line)
        if (!slice_equal(line, previous))
            buf_format(out, "%.*s\n", SLICE_ARG(line));
}

void project_policy_describe(struct buf *out, const struct project_files *files,
                             const struct config *config)
{
    struct description description = {0};
    size_t before = buf_len(out);

    FOR_EACH (file, *files) {
        CLEANUP(document_free) struct document document = {0};
        struct error ignored;

        if (file != files->items)
            say(&description, OTHERS, "includes %s", file->name);
        if (document_parse(&document, buf_slice(&file->content), file->name,
                           &(struct document_size){0}, &ignored) &&
            document.root)
            describe_document(&description, document.root);
    }
    describe_secrets(&description, config->policy);
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        add_section(out, headings[section], buf_slice(&description.sections[section]));
        buf_free(&description.sections[section]);
    }
    if (buf_len(out) == before)
        buf_add(out, S("Nothing.\n"));
}

/* As UTF-8 with plain line ends, so that a change of those alone does not mark every line. */
static void add_text(struct buf *out, const struct project_file *file)
{
    struct error ignored;

    if (file && !policy_text_prepare(buf_slice(&file->content), file->name, out, &ignored))
        buf_clear(out);
}

static void describe_file_change(struct buf *out, const struct project_file *old,
                                 const struct project_file *new, const char *scratch)
{
    AUTO_BUF struct buf before = {0}, after = {0};

    if (old && new &&slice_equal(buf_slice(&old->content), buf_slice(&new->content)))
        return;
    add_text(&before, old);
    add_text(&after, new);
    buf_add(out, S("--- "));
    escape_printable(out, slice_of(old ? old->name : "/dev/null"));
    buf_add(out, S("\n+++ "));
    escape_printable(out, slice_of(new ? new->name : "/dev/null"));
    buf_add_byte(out, '\n');
    if (old && new &&slice_equal(buf_slice(&before), buf_slice(&after)))
        buf_add(out, S("(only its encoding or line ends differ)\n"));
    else if (!describe_hunks(out, scratch, buf_slice(&before), buf_slice(&after)))
        buf_add(out, S("(cannot be compared; is git installed?)\n"));
}

void project_policy_describe_change(struct buf *out, const struct project_files *old,
                                    const struct project_files *new, const char *scratch)
{
    FOR_EACH (file, *new)
        describe_file_change(out, project_files_find(old, file->name), file, scratch);
    FOR_EACH (file, *old)
        if (!project_files_find(new, file->name))
            describe_file_change(out, file, NULL, scratch);
}
