/* An encoded plan is a run of fields: a tag, a length, that many bytes, and a NUL. The NUL lets a
 * string be used where it lies. */
#include "sandbox/plan.h"

#include "base/file.h"

enum tag {
    TAG_ARGUMENT = 'a',
    TAG_LIMITS = 'Q',
    TAG_FORWARDS_PORTS = 'P',
    TAG_BEST_EFFORT = 'B',
    TAG_VARIABLE = 'v',
    TAG_FILE = 'f',
    TAG_CONTENT = 'c',      /* of the file before it */
    TAG_SAME_CONTENT = 't', /* in place of that: the index of an earlier file with the same */
    TAG_ENTRY = 'e',        /* of the view: its kind in one byte, and its path */
    TAG_SOURCE = 's',       /* of the entry before it */
    TAG_REPORTED_NAME = 'r',
    TAG_FOLDER = 'd',
    TAG_LISTS_MACHINE = 'M',
    TAG_NESTED = 'N',
    TAG_UNOBSERVED = 'U',
};

static void begin_field(struct buf *out, enum tag tag, size_t len)
{
    buf_add_byte(out, (char)tag);
    buf_add(out, (struct slice){(const char *)&len, sizeof(len)});
}

static void add_field(struct buf *out, enum tag tag, struct slice value)
{
    begin_field(out, tag, value.len);
    buf_add(out, value);
    buf_add_byte(out, '\0');
}

static bool take_field(struct slice *rest, char *tag, struct slice *value)
{
    size_t len;

    if (rest->len < 1 + sizeof(len))
        return false;
    *tag = *slice_take(rest, 1).ptr;
    memcpy(&len, slice_take(rest, sizeof(len)).ptr, sizeof(len));
    *value = slice_take(rest, len);
    return slice_skip(rest, S("\0"));
}

size_t plan_first_alike(const struct sandbox_file *files, const struct sandbox_file *file)
{
    size_t i = 0;

    while (files[i].content.ptr != file->content.ptr || files[i].content.len != file->content.len)
        i++;
    return i;
}

void plan_encode_frame(struct buf *out, const struct sandbox_frame *frame)
{
    add_field(out, TAG_LIMITS, (struct slice){(const char *)&frame->limits, sizeof(frame->limits)});
    if (frame->best_effort)
        add_field(out, TAG_BEST_EFFORT, S(""));
    FOR_EACH (entry, frame->view) {
        AUTO_FREE char *text = mem_format("%c%s", '0' + entry->kind, entry->path);

        add_field(out, TAG_ENTRY, slice_of(text));
        if (entry->source)
            add_field(out, TAG_SOURCE, slice_of(entry->source));
    }
}

static void add_all_but_files(struct buf *out, const struct sandbox_plan *plan)
{
    if (plan->forwards_ports)
        add_field(out, TAG_FORWARDS_PORTS, S(""));
    for (char *const *argument = plan->command; *argument; argument++)
        add_field(out, TAG_ARGUMENT, slice_of(*argument));
    FOR_EACH (variable, plan->variables)
        add_field(out, TAG_VARIABLE, slice_of(*variable));
    FOR_EACH (name, plan->reported_names)
        add_field(out, TAG_REPORTED_NAME, slice_of(*name));
    if (plan->folder)
        add_field(out, TAG_FOLDER, slice_of(plan->folder));
    if (plan->is_unobserved)
        add_field(out, TAG_UNOBSERVED, S(""));
    if (plan->lists_machine)
        add_field(out, TAG_LISTS_MACHINE, S(""));
    if (plan->nested)
        add_field(out, TAG_NESTED, S(""));
}

/* The content is written from where it lies, after what is `pending`. */
static bool write_content(int fd, struct buf *pending, struct slice content)
{
    begin_field(pending, TAG_CONTENT, content.len);
    if (!fd_write_all(fd, buf_slice(pending)) || !fd_write_all(fd, content))
        return false;
    buf_clear(pending);
    buf_add_byte(pending, '\0');
    return true;
}

bool plan_write(int fd, const struct sandbox_plan *plan)
{
    AUTO_BUF struct buf pending = {0};

    add_all_but_files(&pending, plan);
    FOR_EACH (file, plan->files) {
        size_t original = plan_first_alike(plan->files.items, file);

        add_field(&pending, TAG_FILE, slice_of(file->path));
        if (&plan->files.items[original] != file)
            add_field(&pending, TAG_SAME_CONTENT,
                      (struct slice){(const char *)&original, sizeof(original)});
        else if (!write_content(fd, &pending, file->content))
            return false;
    }
    return fd_write_all(fd, buf_slice(&pending));
}

static bool store_same_content(struct plan *plan, struct slice value)
{
    size_t original;

    if (value.len != sizeof(original))
        return false;
    memcpy(&original, value.ptr, sizeof(original));
    if (original >= plan->files.count)
        return false;
    plan->files.items[plan->files.count - 1].content = plan->files.items[original].content;
    return true;
}

static bool store_field(struct plan *plan, char tag, struct slice value)
{
    char *text = (char *)value.ptr; /* as execve() wants it; nothing writes to it */

    switch (tag) {
    case TAG_ARGUMENT:
        VEC_PUSH(plan->command, text);
        return true;
    case TAG_LIMITS:
        if (value.len == sizeof(plan->limits))
            memcpy(&plan->limits, value.ptr, value.len);
        return value.len == sizeof(plan->limits);
    case TAG_FORWARDS_PORTS:
        plan->forwards_ports = true;
        return true;
    case TAG_BEST_EFFORT:
        plan->best_effort = true;
        return true;
    case TAG_VARIABLE:
        VEC_PUSH(plan->variables, text);
        return true;
    case TAG_FILE:
        VEC_PUSH(plan->files, (struct sandbox_file){.path = text});
        return text[0] == '/';
    case TAG_CONTENT:
        if (plan->files.count)
            plan->files.items[plan->files.count - 1].content = value;
        return plan->files.count > 0;
    case TAG_SAME_CONTENT:
        return store_same_content(plan, value);
    case TAG_ENTRY:
        if (text[0] < '0' || text[0] >= '0' + VIEW_KINDS || text[1] != '/')
            return false;
        VEC_PUSH(plan->view, (struct view_entry){(enum view_kind)(text[0] - '0'), text + 1, NULL});
        return true;
    case TAG_SOURCE:
        if (plan->view.count)
            plan->view.items[plan->view.count - 1].source = text;
        return plan->view.count > 0;
    case TAG_REPORTED_NAME:
        VEC_PUSH(plan->reported_names, text);
        return true;
    case TAG_FOLDER:
        plan->folder = text;
        return text[0] == '/';
    case TAG_UNOBSERVED:
        plan->is_unobserved = true;
        return true;
    case TAG_LISTS_MACHINE:
        plan->lists_machine = true;
        return true;
    case TAG_NESTED:
        plan->nested = true;
        return true;
    default:
        return false;
    }
}

static bool store_fields(struct slice bytes, struct plan *plan)
{
    while (bytes.len) {
        struct slice value;
        char tag;

        if (!take_field(&bytes, &tag, &value) || !store_field(plan, tag, value))
            return false;
    }
    return true;
}

bool plan_decode_frame(struct slice bytes, struct plan *plan)
{
    *plan = (struct plan){0};
    return store_fields(bytes, plan);
}

bool plan_decode(struct slice bytes, struct plan *plan)
{
    if (!store_fields(bytes, plan))
        return false;
    VEC_PUSH(plan->command, NULL);
    VEC_PUSH(plan->variables, NULL);
    plan->command.count--;
    plan->variables.count--;
    return plan->command.count > 0;
}

void plan_free(struct plan *plan)
{
    buf_free(&plan->waivers);
    free(plan->command.items);
    free(plan->variables.items);
    free(plan->files.items);
    free(plan->reported_names.items);
    free(plan->view.items);
    *plan = (struct plan){0};
}
