#include "run/held_offer.h"

#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/print.h"
#include "project/accept.h"
#include "project/describe.h"
#include "tty/ask_user.h"

/* The run's signals are still blocked, and some may wait. From here Ctrl-C simply ends keymoat. */
static void take_signals_as_usual(void)
{
    static const int wanted[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGTSTP};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        sigaddset(&set, wanted[i]);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

static char ask(const struct record *record, const struct change *change)
{
    AUTO_FREE char *question =
        mem_format("accept %s (%s)? [y]es, [N]ot now, [d]iff, [q]uit:", change_path(record, change),
                   change_verb(change));

    return ask_user(question, (const char *[]){"yes", "diff", "quit", NULL});
}

/* The store is locked for each step alone, and not while the user thinks. */
static bool act(const char *store_folder, const char *path, const struct change *chosen,
                char answer, struct error *error)
{
    AUTO_STORE struct store store = STORE_CLOSED;
    AUTO_RECORD struct record record = {0};
    AUTO_BUF struct buf diff = {0};

    if (!store_open(&store, store_folder, error))
        return false;
    if (!record_load(&record, path, NULL))
        return error_set(error, "cannot read %s", path);
    FOR_EACH (change, record.held) {
        if (strcmp(change->path, chosen->path) != 0 || change->after.pack != chosen->after.pack ||
            change->after.offset != chosen->after.offset)
            continue;
        if (answer == 'y')
            return accept_change(&store, &record, path, (size_t)(change - record.held.items),
                                 error);
        describe_diff(&diff, &store, &record, change);
    }
    store_close(&store);
    return fd_write_all(STDERR_FILENO, buf_slice(&diff)) || error_errno(error, "cannot show it");
}

void held_offer(const char *store_folder, const char *path)
{
    AUTO_RECORD struct record record;
    struct error error;
    char answer = 'n';

    if (!record_load(&record, path, NULL) || !record.held.count)
        return;
    describe_held(&record);
    if (!print_is_shown(PRINT_NOTICE) || !can_ask_user())
        return;
    take_signals_as_usual();
    for (size_t i = 0; i < record.held.count && answer != 'q'; i += answer != 'd') {
        answer = ask(&record, &record.held.items[i]);
        if (strchr("yd", answer) && !act(store_folder, path, &record.held.items[i], answer, &error))
            print_line(PRINT_ERROR, "%s", error.text);
    }
}
