#include "home/home.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/encode.h"
#include "base/file.h"
#include "base/path.h"
#include "base/print.h"
#include "home/project_disk.h"
#include "policy/agent.h"

#define DEFAULT_NAME "default"

enum {
    OLDER_NAME_SHOWN = 64,
    OLDER_HASH_BYTES = 12,
    ID_SHOWN = 12,
};

static char *older_home_of(const char *state_folder, const char *cwd)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    const char *hash = mem_must(SHA256((const uint8_t *)cwd, strlen(cwd), digest));
    AUTO_BUF struct buf folder = {0};

    buf_format(&folder, "%s/" HOMES_FOLDER "/%.*s-", state_folder, OLDER_NAME_SHOWN,
               path_name(cwd));
    encode_hex(&folder, (struct slice){hash, OLDER_HASH_BYTES});
    return slice_dup(buf_slice(&folder));
}

static char *name_after(const struct strings *agents)
{
    CLEANUP(strings_free) struct strings sorted = {0};
    AUTO_BUF struct buf name = {0};

    FOR_EACH (agent, *agents)
        strings_add(&sorted, *agent);
    strings_sort(&sorted);
    FOR_EACH (agent, sorted)
        buf_format(&name, "%s%s", buf_len(&name) ? "+" : "", *agent);
    return mem_strdup(sorted.count ? buf_string(&name) : DEFAULT_NAME);
}

/* One rename, so a kill leaves the home whole on one side or the other. It is no failure if
 * another run was first, or if `to` is taken: a rename replaces no folder that has content. */
static bool move(const char *from, const char *to, struct error *error)
{
    struct stat info;

    if (lstat(from, &info) != 0)
        return true;

    /* The workload may have changed its mode, and a folder must be writable to be moved. */
    if (chmod(from, 0700) == 0 && rename(from, to) == 0) {
        print_line(PRINT_DETAIL, "the private home %s is now %s", from, to);
        return true;
    }
    return errno == ENOENT || errno == ENOTEMPTY || errno == EEXIST ||
           error_set(error, "cannot move the private home %s to %s: %s; move it there yourself",
                     from, to, strerror(errno));
}

static char *choose(const char *homes, const struct home_choice *choice, struct error *error)
{
    const char *cwd = choice->project->cwd;
    struct folder_id id;

    if (choice->name)
        return mem_format("%s/%s", homes, choice->name);
    if (!folder_identify(cwd, &id)) {
        error_errno(error, "cannot examine the working folder %s", cwd);
        return NULL;
    }

    AUTO_FREE char *name = name_after(choice->agents);
    AUTO_FREE char *older = older_home_of(choice->state_folder, cwd);
    AUTO_FREE char *unclaimed = mem_format("%s/unclaimed@%.*s", homes, ID_SHOWN, id.text);
    AUTO_FREE char *folders = mem_format("%s/%s@%.*s", homes, name, ID_SHOWN, id.text);
    AUTO_FREE char *projects = mem_format("%s/%s", homes, name);

    if (!move(older, unclaimed, error))
        return NULL;
    if (!choice->agents->count)
        return file_is_absent(unclaimed) ? STEAL(projects) : STEAL(unclaimed);
    if (!move(unclaimed, projects, error) || !move(unclaimed, folders, error))
        return NULL;
    return file_is_absent(folders) ? STEAL(projects) : STEAL(folders);
}

/* A lock for reading, which no workload can keep us from, and which follows a rename. Where the
 * file system has no locks, home_is_in_use() fails too. */
static void mark_in_use(int fd)
{
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
}

bool home_is_in_use(const char *folder)
{
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};

    if (fd < 0 && errno == EACCES && chmod(folder, 0700) == 0)
        fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

bool home_open(struct home *home, const struct home_choice *choice, struct error *error)
{
    AUTO_FREE char *homes = mem_format("%s/" HOMES_FOLDER, choice->project->store);

    *home = (struct home){.fd = -1};
    if (choice->name && !agent_is_name(slice_of(choice->name), "+@"))
        return error_set(error,
                         "--home takes a name such as 'work', of letters, digits, '.', '_' and "
                         "'-'; 'keymoat homes' lists those that exist");
    if (!file_make_folders(homes, error) || !home_disk_note(choice->project, error))
        return false;

    AUTO_FREE char *folder = choose(homes, choice, error);

    if (!folder || !file_make_folders(folder, error))
        return false;
    if (!(home->folder = path_real(folder)) || chmod(home->folder, 0700) != 0 ||
        (home->fd = open(home->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_errno(error, "cannot open the private home %s", folder);
    home->records =
        mem_format("%s/" HOME_RECORDS_FOLDER "/%s", choice->project->store, path_name(folder));
    mark_in_use(home->fd);
    return true;
}

int home_lock_records(const struct home *home, struct error *error)
{
    if (!file_make_folders(home->records, error))
        return -1;

    int fd = open(home->records, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        error_errno(error, "cannot open %s", home->records);
    flock(fd, LOCK_EX);
    return fd;
}

void home_free(struct home *home)
{
    free(home->folder);
    free(home->path);
    free(home->records);
    fd_close(&home->fd);
}
