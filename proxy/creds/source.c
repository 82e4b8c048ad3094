#include "creds/source.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/ascii.h"
#include "base/bounds.h"
#include "base/confined_file.h"
#include "base/file.h"
#include "base/spawn.h"
#include "creds/read_nofollow.h"
#include "redact/settings_file.h"

/* PowerShell's `>` writes UTF-16. ASCII in it is narrowed in place; anything more is refused. */
static bool narrow_utf16(struct buf *file)
{
    struct slice rest = buf_slice(file);
    size_t low = slice_starts(rest, S("\xfe\xff")); /* the offset of a unit's low byte */

    if (!slice_skip(&rest, low ? S("\xfe\xff") : S("\xff\xfe")))
        return true;
    buf_clear(file);
    while (rest.len) {
        struct slice unit = slice_take(&rest, 2);

        if (unit.len < 2 || unit.ptr[1 - low] != 0 || (unsigned char)unit.ptr[low] > 0x7f)
            return false;
        buf_add_byte(file, unit.ptr[low]);
    }
    return true;
}

static bool is_space(char c)
{
    return ascii_is_blank(c) || c == '\r' || c == '\n';
}

static bool tidy(struct source_reading *reading, bool *is_present, struct error *error)
{
    struct buf *buf = &reading->text.buf;

    if (!narrow_utf16(buf))
        return error_set(error, "%s is UTF-16: save it as UTF-8", reading->origin);

    struct slice text = buf_slice(buf);

    slice_skip(&text, S("\xef\xbb\xbf"));
    while (text.len && is_space(text.ptr[0]))
        slice_take(&text, 1);
    buf_consume(buf, buf_len(buf) - text.len);
    while (buf_len(buf) && is_space(buf->data[buf->end - 1]))
        buf->end--;
    *is_present = buf_len(buf) > 0;
    if (!*is_present)
        error_set(error, "%s is empty", reading->origin);
    return true;
}

static bool peek_helper(const struct secret_source *source, bool *is_present, struct error *error)
{
    if (source->helper.untrusted_word)
        return error_set(error,
                         "the workload could change %s, which would run outside the sandbox; move "
                         "it out of the folders that the workload can write",
                         source->helper.untrusted_word);
    *is_present = source->helper.program != NULL;
    if (!*is_present)
        error_set(error, "the program %s is not installed, or only where the workload can write",
                  source->name);
    return true;
}

char *source_describe(const struct secret_source *source)
{
    static const char *const nouns[] = {
        [SOURCE_ENV] = "the variable ",      [SOURCE_FILE] = "the file ",
        [SOURCE_COMMAND] = "the output of ", [SOURCE_SETTING] = "",
        [SOURCE_LOGIN] = "the login ",
    };

    if (source->kind == SOURCE_DOTENV)
        return mem_format("%s in the file %s", source->key, source->name);
    return mem_format("%s%s", nouns[source->kind], source->name);
}

static bool read_confined(const struct secret_source *source, struct buf *out, struct error *error)
{
    if (source->folder_len)
        return confined_file_read(source->name, source->folder_len, SOURCE_MAX, out, error);
    error_set(error, "the gateway has no --secrets-dir in which to find %s", source->name);
    errno = ENOENT;
    return false;
}

/* Give up the room that reading did not use, which would otherwise all be wiped. */
static bool shrink(struct secret_text *text)
{
    struct secret_text exact = {0};

    secret_text_add(&exact, buf_slice(&text->buf));
    explicit_bzero(text->buf.data, text->buf.end);
    buf_free(&text->buf);
    *text = exact;
    return true;
}

static bool read_file(const struct secret_source *source, struct secret_text *text,
                      struct error *error)
{
    secret_text_reserve(text, 2 * SOURCE_MAX); /* so much that reading never grows it */
    return (source->is_confined     ? read_confined(source, &text->buf, error)
            : source->refuses_links ? read_nofollow(source->name, SOURCE_MAX, &text->buf, error)
                                    : file_read(source->name, SOURCE_MAX, &text->buf, error)) &&
           shrink(text);
}

static bool peek_dotenv(struct source_reading *reading, bool *is_present, struct error *error)
{
    const struct secret_source *source = reading->source;

    if (!read_file(source, &reading->file, error))
        return errno == ENOENT;
    if (!settings_file_find(buf_slice(&reading->file.buf), slice_of(source->key),
                            &reading->text.buf)) {
        error_set(error, "the file %s has no line %s=", source->name, source->key);
        return true;
    }
    if (slice_contains(buf_slice(&reading->text.buf), S("${")) ||
        slice_starts(buf_slice(&reading->text.buf), S("$(")))
        return error_set(error,
                         "%s refers to a variable or a command, which keymoat does not expand; "
                         "write the secret itself there, or use {env: NAME} or {command: [...]}",
                         reading->origin);
    return tidy(reading, is_present, error);
}

bool source_peek(const struct secret_source *source, struct source_reading *reading,
                 bool *is_present, struct error *error)
{
    const char *value =
        source->kind == SOURCE_ENV && !source->value ? getenv(source->name) : source->value;

    *is_present = false;
    reading->source = source;
    reading->origin = source_describe(source);
    if (source->kind == SOURCE_COMMAND)
        return peek_helper(source, is_present, error);
    if (source_is_file(source))
        inputs_note(reading->inputs, source->name);
    if (source->kind == SOURCE_DOTENV)
        return peek_dotenv(reading, is_present, error);
    if (source->kind == SOURCE_FILE) {
        if (!read_file(source, &reading->text, error))
            return errno == ENOENT;
    } else if (value) {
        secret_text_add(&reading->text, slice_of(value));
    } else {
        error_set(error, "%s is not set", reading->origin);
        return true;
    }
    return tidy(reading, is_present, error);
}

static bool run_helper(const struct helper *helper, uint64_t timeout_ms, int cancel_fd,
                       struct buf *output, struct error *error)
{
    VEC(char *) arguments = {0}, environment = {0};

    FOR_EACH (word, helper->command)
        VEC_PUSH(arguments, *word);
    VEC_PUSH(arguments, NULL);
    for (char **variable = environ; *variable; variable++)
        if (!slice_starts(slice_of(*variable), S("PATH=")))
            VEC_PUSH(environment, *variable);
    VEC_PUSH(environment, helper->search);
    VEC_PUSH(environment, NULL);

    bool ran =
        spawn_capture(&(struct spawn){helper->program, arguments.items, environment.items,
                                      SOURCE_MAX, (unsigned)timeout_ms, .cancel_fd = cancel_fd},
                      output, error);

    free(arguments.items);
    free(environment.items);
    return ran;
}

bool source_read(const struct secret_source *source, uint64_t timeout_ms, int cancel_fd,
                 struct source_reading *reading, struct error *error)
{
    bool is_present;

    if (!source_peek(source, reading, &is_present, error) || !is_present)
        return false;
    return source->kind != SOURCE_COMMAND ||
           (run_helper(&source->helper, timeout_ms, cancel_fd, &reading->text.buf, error) &&
            tidy(reading, &is_present, error) && is_present);
}

bool source_read_open_file(const struct secret_source *source, int fd, const char *path,
                           struct source_reading *reading, struct error *error)
{
    int cause = errno;
    bool is_present;

    reading->source = source;
    reading->origin = mem_format("the file %s", path);
    secret_text_reserve(&reading->text, 2 * SOURCE_MAX); /* so that reading never grows it */
    errno = cause;
    return read_regular(fd, path, SOURCE_MAX, &reading->text.buf, error) &&
           shrink(&reading->text) && tidy(reading, &is_present, error) && is_present;
}

void source_reading_wipe(struct source_reading *reading)
{
    secret_text_wipe(&reading->text);
    secret_text_wipe(&reading->file);
    free(STEAL(reading->origin));
}

bool source_can_change(const struct secret_source *source)
{
    struct stat info;

    return source->kind == SOURCE_COMMAND ||
           (source_is_file(source) && stat(source->name, &info) == 0 && S_ISREG(info.st_mode));
}

bool source_take_secret(const struct secret_source *source, struct inputs *inputs,
                        struct secret **secret, struct error *error)
{
    AUTO_READING struct source_reading reading = {.inputs = inputs};
    bool is_present;

    *secret = NULL;
    return source_peek(source, &reading, &is_present, error) &&
           (!is_present ||
            (*secret = secret_parse(buf_slice(&reading.text.buf), reading.origin, error)));
}
