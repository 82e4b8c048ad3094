#include "home/initial_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/dir_walk.h"
#include "base/encode.h"
#include "base/file.h"
#include "home/file_access.h"

enum {
    HASH_BYTES = 8,
    NAME_SHOWN = 64,
};

/* It ends as the file's name does, for tools that go by the extension of a real path. */
static char *inside_of(const char *name)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    const char *hash = mem_must(SHA256((const uint8_t *)name, strlen(name), digest));
    AUTO_BUF struct buf path = {0};

    buf_add(&path, S(SANDBOX_HOME_FILES "/"));
    encode_hex(&path, (struct slice){hash, HASH_BYTES});
    buf_format(&path, "-%.*s", NAME_SHOWN, path_name(name));
    return slice_dup(buf_slice(&path));
}

static struct initial_file *find(const struct initial_files *home_files, const char *name)
{
    FOR_EACH (file, *home_files)
        if (strcmp(file->name, name) == 0)
            return file;
    return NULL;
}

static struct initial_file *add(struct initial_files *home_files, const char *name, bool once)
{
    struct initial_file *file = find(home_files, name);

    if (!file) {
        VEC_PUSH(*home_files,
                 (struct initial_file){mem_strdup(name), inside_of(name), .once = true});
        file = &home_files->items[home_files->count - 1];
    }
    file->once &= once;
    return file;
}

void initial_files_add_policy(struct initial_files *home_files,
                              const struct sandbox_settings *settings,
                              const struct keyring *keyring)
{
    CLEANUP(strings_free) struct strings placeholders = {0};

    keyring_list_variables(keyring, &placeholders);
    FOR_EACH (home_file, settings->home_files) {
        AUTO_BUF struct buf text = {0};

        if (!home_file_applies(home_file, &placeholders))
            continue;

        struct initial_file *file = add(home_files, home_file->path, home_file->once);

        if (home_file_fill_in(&text, home_file, &placeholders))
            buf_add(&file->text, buf_slice(&text));
    }
}

struct buf *initial_files_find(const struct initial_files *home_files, const char *name)
{
    struct initial_file *file = find(home_files, name);

    return file && !file->once ? &file->text : NULL;
}

struct buf *initial_files_start(struct initial_files *home_files, const char *name)
{
    return &add(home_files, name, false)->text;
}

void initial_files_offer(struct initial_files *home_files, const char *name, struct slice text)
{
    if (!find(home_files, name))
        buf_add(&add(home_files, name, true)->text, text);
}

struct buf *initial_files_start_in_system(struct initial_files *home_files, const char *path)
{
    VEC_PUSH(home_files->others, (struct other_file){.path = mem_strdup(path)});
    return &home_files->others.items[home_files->others.count - 1].text;
}

struct buf *initial_files_start_elsewhere(struct initial_files *home_files, struct view *view,
                                          const char *path)
{
    AUTO_FREE char *inside = inside_of(path);

    view_add(view, VIEW_LINK, path, inside);
    return initial_files_start_in_system(home_files, inside);
}

char *initial_files_lasting_name(const struct home *home, const char *name)
{
    AUTO_FREE char *inside = inside_of(name);

    return mem_format("%s%s", name,
                      home_access_leads_to(home, name, inside) ? HOME_FILE_OWN_SUFFIX : "");
}

static bool write_once(const struct home *home, const struct initial_file *file,
                       struct error *error)
{
    AUTO_FREE char *name = initial_files_lasting_name(home, file->name);

    return home_access_exists(home, name, NULL) ||
           home_access_write(home, name, buf_slice(&file->text), error);
}

/* Neither an empty file, such as a mount leaves, nor a copy of this run's text is worth keeping. */
static bool is_dispensable(const struct home *home, const struct initial_file *file)
{
    AUTO_BUF struct buf text = {0};

    return home_access_read(home, file->name, buf_len(&file->text), &text) &&
           (!buf_len(&text) || slice_equal(buf_slice(&text), buf_slice(&file->text)));
}

/* The list's entry comes first, so that no kill leaves a link that later runs do not know of. The
 * lock keeps a run that starts at the same moment from setting the new link aside. */
static bool write_link(const struct home *home, const struct initial_file *file, const char *list,
                       struct error *error)
{
    if (home_access_leads_to(home, file->name, file->inside))
        return true;
    if (!file_make_folders(list, error))
        return false;

    AUTO_CLOSE int folder = open(list, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0 ||
        (symlinkat(file->name, folder, path_name(file->inside)) != 0 && errno != EEXIST))
        return error_errno(error, "cannot write in %s", list);
    flock(folder, LOCK_EX);
    return home_access_leads_to(home, file->name, file->inside) ||
           ((is_dispensable(home, file) ||
             home_access_set_aside(home, file->name, HOME_FILE_OWN_SUFFIX, error)) &&
            home_access_link(home, file->name, file->inside, error));
}

struct way_back {
    const struct initial_files *home_files;
    const struct home *home;
    struct view *view;
};

static bool lead_back(void *context, const char *list, const char *entry, unsigned char type)
{
    const struct way_back *way = context;
    AUTO_FREE char *path = mem_format("%s/%s", list, entry);
    AUTO_FREE char *name = type == DT_LNK ? path_read_link(path) : NULL;

    if (name && !initial_files_find(way->home_files, name)) {
        AUTO_FREE char *inside = inside_of(name);
        AUTO_FREE char *own = mem_format("%s/%s" HOME_FILE_OWN_SUFFIX, way->home->path, name);

        view_add(way->view, VIEW_LINK, inside, own);
    }
    return false;
}

bool initial_files_write(const struct initial_files *home_files, const struct home *home,
                         const char *store, struct view *view, struct error *error)
{
    AUTO_FREE char *list = mem_format("%s/" HOME_LINKS_FOLDER, store);

    FOR_EACH (file, *home_files)
        if (!(file->once ? write_once(home, file, error) : write_link(home, file, list, error)))
            return false;
    dir_walk(list, 1, lead_back, &(struct way_back){home_files, home, view});
    return true;
}

void initial_files_add_to_plan(const struct initial_files *home_files, struct sandbox_plan *plan)
{
    FOR_EACH (file, *home_files)
        if (!file->once)
            VEC_PUSH(plan->files, (struct sandbox_file){file->inside, buf_slice(&file->text)});
    FOR_EACH (file, home_files->others)
        VEC_PUSH(plan->files, (struct sandbox_file){file->path, buf_slice(&file->text)});
}

void initial_files_free(struct initial_files *home_files)
{
    FOR_EACH (file, *home_files) {
        free(file->name);
        free(file->inside);
        buf_free(&file->text);
    }
    FOR_EACH (file, home_files->others) {
        free(file->path);
        buf_free(&file->text);
    }
    free(home_files->others.items);
    free(home_files->items);
}
