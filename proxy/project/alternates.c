#include "project/alternates.h"

#include "base/bounds.h"
#include "base/path.h"
#include "project/git_folder.h"
#include "project/host_file.h"
#include "project/write_history.h"

struct search {
    const char *state_folder;
    struct strings *trusted, *doubtful;
};

static void follow(const struct search *search, const char *objects, unsigned levels)
{
    AUTO_FREE char *list = mem_format("%s/info/alternates", objects);
    AUTO_BUF struct buf text = {0};

    if (!levels || !host_file_read(list, GIT_FILE_MAX, &text))
        return;
    for (struct slice rest = buf_slice(&text), line; rest.len;) {
        slice_split(&rest, '\n', &line);

        AUTO_FREE char *named = git_join(objects, line), *real = path_real(named);

        if (!line.len || !real || strcmp(path_name(real), "objects") != 0 ||
            strings_contain(search->trusted, named))
            continue;
        if (write_history_is_users(search->state_folder, list, named)) {
            strings_add(search->trusted, named);
            follow(search, real, levels - 1);
        } else if (search->doubtful->count < REPORT_LINES_MAX) {
            strings_add(search->doubtful, real);
        }
    }
}

void alternates_list(const char *state_folder, const char *repository, struct strings *trusted,
                     struct strings *doubtful)
{
    AUTO_FREE char *objects = mem_format("%s/objects", repository);

    follow(&(struct search){state_folder, trusted, doubtful}, objects, GIT_ALTERNATES_LEVELS);
}
