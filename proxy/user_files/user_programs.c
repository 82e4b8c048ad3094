#include "user_files/user_programs.h"

#include "base/escape.h"
#include "base/file.h"
#include "redact/cursor.h"
#include "redact/secret_names.h"
#include "registry/settings_tree.h"
#include "user_files/user_imports.h"

#define COMMANDS "command bash notify headersHelper"

static bool is_program(const char *path, const struct stat *info)
{
    return S_ISREG(info->st_mode) &&
           (info->st_mode & S_IXUSR ||
            name_ends_in("sh bash zsh py js mjs cjs ts rb pl php jar", slice_of(path)));
}

/* A program in a subfolder needs the files beside it. The agent's folder also has logs, and other
 * projects' history, which a hook may name too; so only a program counts. */
static bool copy_program(const struct user_programs *programs, const char *path)
{
    FOR_EACH (folder, *programs->folders) {
        const char *below = user_folder_below(folder, path);
        AUTO_FREE char *name = below ? user_folder_name(folder, below) : NULL;

        if (!below || mirror_has(&programs->copy->mirror, name))
            continue;

        AUTO_FREE char *top =
            mem_format("%s/%.*s", folder->outside, (int)strcspn(below, "/"), below);

        return user_imports_add(programs->copy, programs->folders,
                                &(struct user_import){top, top, programs->real, USER_COPY_PLAIN});
    }
    return true;
}

static bool is_in_view(const struct user_programs *programs, const char *path, bool is_folder)
{
    AUTO_FREE char *real = path_real(path);
    const struct view_entry *entry = real ? view_at(programs->copy->source.view, real) : NULL;

    FOR_EACH (folder, *programs->folders) {
        const char *below = user_folder_below(folder, path);
        AUTO_FREE char *name = below ? user_folder_name(folder, below) : NULL;

        if (name && (is_folder || mirror_has(&programs->copy->mirror, name)))
            return true;
    }
    FOR_EACH (mount, programs->copy->mounts)
        if (path_is_within(path, mount->path))
            return true;
    return !real || view_is_hosts(entry) || view_is_reserved(real) ||
           path_is_within(programs->cwd, real) || (entry && strcmp(entry->path, real) == 0);
}

/* What to grant so that `path` works, for free(): the package that it is part of, or else itself.
 */
static char *grant_for(const struct user_programs *programs, const char *path)
{
    static const char *const signs[] = {"package.json", "pyproject.toml", "pyvenv.cfg"};
    AUTO_FREE char *folder = mem_strdup(path);

    for (char *slash; (slash = strrchr(folder, '/')) && slash > folder;) {
        *slash = '\0';
        for (size_t i = 0; i < COUNT_OF(signs); i++) {
            AUTO_FREE char *sign = mem_format("%s/%s", folder, signs[i]);

            if (!path_is_within(programs->copy->source.home, folder) && !file_is_absent(sign))
                return STEAL(folder);
        }
    }
    return mem_strdup(path);
}

/* In a shell's command only a program counts, since any other path may be one that it writes. */
static bool check_word(const struct user_programs *programs, struct slice word, bool is_argument,
                       char **problem)
{
    if (!name_is_in("/* ~/* $HOME/* ${HOME}/*", word))
        return true;

    AUTO_FREE char *path = user_source_expand(&programs->copy->source, "/", word);
    struct stat info;

    if (stat(path, &info) != 0 || !(S_ISDIR(info.st_mode) || S_ISREG(info.st_mode)))
        return true;
    if (is_program(path, &info) && !copy_program(programs, path))
        return false;
    if (!*problem && (is_argument || is_program(path, &info)) &&
        !is_in_view(programs, path, S_ISDIR(info.st_mode))) {
        AUTO_FREE char *grant = grant_for(programs, path);

        *problem = mem_format("a hook or an MCP server needs %s, which is not in the sandbox; add "
                              "--read %s",
                              path, shell_word_of(grant).text);
        user_source_notice(&programs->copy->source, "%s", *problem);
    }
    return true;
}

/* A word without its quotes. */
static void take_shell_word(struct slice *rest, struct buf *word)
{
    buf_clear(word);
    slice_take_while(rest, " \t\n;&|()<>=");
    for (char quote = 0; rest->len && (quote || !byte_is_in(" \t\n;&|()<>=", rest->ptr[0]));) {
        char c = *slice_take(rest, 1).ptr;

        if (c == quote || (!quote && byte_is_in("\"'", c)))
            quote = (char)(quote ? 0 : c);
        else
            buf_add(word, c == '\\' ? slice_take(rest, 1) : (struct slice){&c, 1});
    }
}

static bool check_script(const struct user_programs *programs, struct slice script, char **problem)
{
    AUTO_BUF struct buf word = {0};

    while (script.len) {
        take_shell_word(&script, &word);
        if (!check_word(programs, buf_slice(&word), false, problem))
            return false;
    }
    return true;
}

static bool check_arguments(const struct user_programs *programs, const cJSON *list, char **problem)
{
    FOR_EACH_ITEM (item, list) {
        struct slice word = slice_of(cJSON_GetStringValue(item));

        if (!check_word(programs, word, true, problem) || !check_script(programs, word, problem))
            return false;
    }
    return true;
}

static void set_string(cJSON *string, const char *text)
{
    if (!cJSON_SetValuestring(string, text))
        mem_fail();
}

static void prepend(cJSON *list, const char *word)
{
    cJSON_InsertItemInArray(list, 0, mem_must(cJSON_CreateString(word)));
}

/* The command still runs afterwards, in case it can do without. */
static void explain(cJSON *command, cJSON *arguments, const char *problem)
{
    AUTO_FREE char *line = mem_format("keymoat: %s", problem);
    AUTO_BUF struct buf script = {0};

    buf_add(&script, S("echo "));
    escape_shell_word(&script, slice_of(line));
    buf_format(&script, " >&2; %s", arguments ? "exec \"$@\"" : command->valuestring);
    if (!arguments) {
        set_string(command, buf_string(&script));
        return;
    }
    if (arguments != command)
        prepend(arguments, command->valuestring);
    prepend(arguments, "sh");
    prepend(arguments, buf_string(&script));
    prepend(arguments, "-c");
    if (arguments == command)
        prepend(arguments, "sh");
    else
        set_string(command, "sh");
}

/* A server's command is a program with its arguments apart. A hook's may be a shell's. */
static bool check_command(const struct user_programs *programs, cJSON *parent, cJSON *command,
                          bool is_server)
{
    const char *text = cJSON_GetStringValue(command);
    cJSON *arguments = text ? json_member(parent, "args") : command;
    AUTO_FREE char *problem = NULL;

    if (arguments && !cJSON_IsArray(arguments))
        return true;
    if (text && !(arguments || is_server ? check_word(programs, slice_of(text), true, &problem)
                                         : check_script(programs, slice_of(text), &problem)))
        return false;
    if (!check_arguments(programs, arguments, &problem))
        return false;
    if (problem && !arguments && is_server)
        arguments = json_set(parent, "args", cJSON_CreateArray());
    if (problem)
        explain(command, arguments, problem);
    return true;
}

/* As in Codex's model_instructions_file, and opencode's instructions and {file:prompt.md}. */
static bool copy_named_file(const struct user_programs *programs, const char *key,
                            struct slice text)
{
    bool is_named = slice_skip(&text, S("{file:")) && slice_ends(text, S("}"));

    text.len -= is_named;
    if (!is_named && !name_ends_in("file instructions theme", slice_of(key)))
        return true;
    if (!name_ends_in(is_named ? "md" : "md txt toml json", text))
        return true;

    AUTO_FREE char *path = user_source_expand(&programs->copy->source, programs->folder, text);

    return user_imports_add(programs->copy, programs->folders,
                            &(struct user_import){path, path, programs->real, USER_COPY_PLAIN});
}

/* NOLINTNEXTLINE(misc-no-recursion): the parsers bound the depth. */
static bool visit(const struct user_programs *programs, cJSON *parent, const char *list)
{
    bool is_server = name_is_in("mcpServers mcp_servers servers lspServers", slice_of(list));
    bool done = true;

    for (cJSON *child = parent->child; done && child; child = child->next) {
        struct slice key = slice_of(child->string);

        if (!cJSON_IsObject(child) && name_is_in(COMMANDS, key))
            done =
                check_command(programs, parent, child, is_server && slice_equal(key, S("command")));
        else if (cJSON_IsString(child))
            done = copy_named_file(programs, key.len ? child->string : parent->string,
                                   slice_of(child->valuestring));
        else
            done = visit(programs, child, parent->string);
    }
    return done;
}

bool user_programs_prepare(const struct user_programs *programs, cJSON *tree)
{
    return visit(programs, tree, NULL);
}
