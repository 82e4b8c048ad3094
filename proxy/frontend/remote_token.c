#include "frontend/remote_token.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "auth/token.h"
#include "base/file.h"
#include "base/path.h"
#include "creds/source.h"
#include "redact/variables.h"

/* The value is wiped as well, since /proc shows the environment as it first was. */
static void purge_environment(struct slice text)
{
    struct secret *token = secret_new(text);

    for (char **variable = environ; *variable;) {
        AUTO_FREE char *name = slice_dup(variable_name(*variable));
        char *value = strchr(*variable, '=');

        if (value && *name &&
            (strcmp(name, TOKEN_VARIABLE) == 0 || secret_occurs_in(token, slice_of(value)))) {
            explicit_bzero(value + 1, strlen(value + 1));
            unsetenv(name);
            variable = environ;
        } else {
            variable++;
        }
    }
    secret_free(token);
}

/* `out` changes only if a whole token is found. */
static bool read_source(const char *file, struct secret_text *out, struct error *error)
{
    const struct secret_source source = {.kind = file ? SOURCE_FILE : SOURCE_ENV,
                                         .name = (char *)(file ? file : TOKEN_VARIABLE)};
    AUTO_READING struct source_reading reading = {0};
    bool is_present;

    if (!source_peek(&source, &reading, &is_present, error))
        return false;
    if (!is_present)
        return !file;

    struct slice text = buf_slice(&reading.text.buf);

    if (text.len > TOKEN_MAX || !token_claims(text, &(struct token){0}))
        return error_set(error, "%s does not hold a whole token from 'keymoat token', or a JWT",
                         source.name);
    secret_text_wipe(out);
    secret_text_add(out, text);
    return true;
}

/* A pipe can be read only once, and a descriptor's number may come to mean another file. */
static bool can_read_again(const char *file)
{
    struct stat info;

    return stat(file, &info) == 0 && S_ISREG(info.st_mode) &&
           !slice_starts(slice_of(file), S("/dev/fd/")) && strcmp(file, "/dev/stdin") != 0 &&
           !slice_starts(slice_of(file), S("/proc/self/"));
}

bool remote_token_read(struct remote_token *token, const char *file, struct error *error)
{
    /* The message for a missing file would print the token. */
    if (file && strlen(file) <= TOKEN_MAX && token_claims(slice_of(file), &(struct token){0}))
        return error_set(error,
                         "--token-file takes a file's name; put a token itself in " TOKEN_VARIABLE);
    if (!read_source(file, &token->text, error))
        return false;
    if (buf_len(&token->text.buf))
        purge_environment(buf_slice(&token->text.buf));
    if (file && can_read_again(file)) {
        AUTO_FREE char *here = file[0] == '/' ? NULL : path_real(".");

        token->path = here ? mem_format("%s/%s", here, file) : mem_strdup(file);
    }
    return true;
}

static void read_copy(int copy, struct secret_text *latest)
{
    char bytes[TOKEN_MAX + 1];
    ssize_t count = pread(copy, bytes, sizeof(bytes), 0);
    struct slice text = {bytes, count > 0 ? (size_t)count : 0};

    if (text.len) {
        secret_text_wipe(latest);
        secret_text_add(latest, slice_take(&text, slice_find(text, '\n')));
    }
    explicit_bzero(bytes, sizeof(bytes));
}

void remote_token_refresh(const struct remote_token *token, struct secret_text *latest)
{
    struct error ignored;

    if (token->path && can_read_again(token->path))
        (void)!read_source(token->path, latest, &ignored);
    else if (!token->path && token->has_copy)
        read_copy(token->copy, latest);
}

bool remote_token_open_copy(struct remote_token *token, struct error *error)
{
    if (!token->path)
        return true;
    token->copy = memfd_create("token", MFD_CLOEXEC);
    token->has_copy = token->copy >= 0;
    return token->has_copy || error_errno(error, "cannot make a copy of %s", token->path);
}

void remote_token_update_copy(const struct remote_token *token)
{
    CLEANUP(secret_text_wipe) struct secret_text latest = {0};

    if (token->has_copy)
        remote_token_refresh(token, &latest);
    if (!buf_len(&latest.buf))
        return;
    secret_text_add(&latest, S("\n"));
    (void)!pwrite(token->copy, buf_slice(&latest.buf).ptr, buf_len(&latest.buf), 0);
}

void remote_token_close_copy(struct remote_token *token)
{
    if (token->has_copy)
        fd_close(&token->copy);
}

void remote_token_free(struct remote_token *token)
{
    secret_text_wipe(&token->text);
    free(token->path);
}
