#include "base/inputs.h"

#include <sys/stat.h>

#include "base/file.h"

struct file_stamp file_stamp_of(const char *path)
{
    struct stat info;

    if (stat(path, &info) != 0 || S_ISFIFO(info.st_mode))
        return (struct file_stamp){0};
    return (struct file_stamp){info.st_dev, info.st_ino, (uint64_t)info.st_size,
                               (uint64_t)info.st_ctim.tv_sec, (uint64_t)info.st_ctim.tv_nsec};
}

static struct input *find(const struct inputs *inputs, const char *path)
{
    FOR_EACH (input, *inputs)
        if (strcmp(input->path, path) == 0)
            return input;
    return NULL;
}

/* Of a file that is read twice, the first stamp counts: a change in between must be noticed. */
void inputs_note(struct inputs *inputs, const char *path)
{
    if (inputs && !find(inputs, path))
        VEC_PUSH(*inputs, (struct input){mem_strdup(path), file_stamp_of(path), 0});
}

void inputs_note_content(struct inputs *inputs, const char *path, struct slice content)
{
    if (inputs)
        find(inputs, path)->content_hash = slice_hash(content);
}

bool inputs_read(struct inputs *inputs, const char *path, size_t max, struct buf *out,
                 struct error *error)
{
    inputs_note(inputs, path);
    if (!file_read(path, max, out, error))
        return false;
    inputs_note_content(inputs, path, buf_slice(out));
    return true;
}

bool inputs_disagree(const struct inputs *a, const struct inputs *b)
{
    FOR_EACH (input, *a) {
        const struct input *other = input->content_hash ? find(b, input->path) : NULL;

        if (other && other->content_hash && other->content_hash != input->content_hash)
            return true;
    }
    return false;
}

void inputs_pack(struct buf *out, const struct inputs *inputs)
{
    pack_number(out, inputs->count);
    FOR_EACH (input, *inputs) {
        pack_string(out, input->path);
        PACK_VALUE(out, input->stamp);
        pack_number(out, input->content_hash);
    }
}

void inputs_unpack(struct unpacker *in, struct inputs *inputs)
{
    for (size_t left = unpack_count(in); left; left--) {
        struct input input = {.path = unpack_string(in, false)};

        UNPACK_VALUE(in, input.stamp);
        input.content_hash = unpack_number(in);
        VEC_PUSH(*inputs, input);
    }
}

void inputs_free(struct inputs *inputs)
{
    FOR_EACH (input, *inputs)
        free(input->path);
    free(inputs->items);
    *inputs = (struct inputs){0};
}
