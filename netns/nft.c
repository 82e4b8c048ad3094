#include "netns/nft.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "netns/firewall.h"

/* Never from PATH, where a workload may once have left an nft of its own. */
static const char *const nft_paths[] = {
    "/usr/sbin/nft",
    "/sbin/nft",
    "/usr/bin/nft",
    "/usr/local/sbin/nft",
};

static const char *find_nft(void)
{
    for (size_t i = 0; i < COUNT_OF(nft_paths); i++)
        if (access(nft_paths[i], X_OK) == 0)
            return nft_paths[i];
    return NULL;
}

/* Returns 0 or an error number. */
static int spawn_nft(const char *nft, const char *rules, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    int cause = posix_spawn_file_actions_init(&actions);

    if (cause)
        return cause;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && !cause; fd++)
        cause = posix_spawn_file_actions_adddup2(&actions, output, fd);
    if (!cause)
        cause = posix_spawn(pid, nft, &actions, NULL, (char *[]){(char *)nft, (char *)rules, NULL},
                            (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

bool nft_run(const char *rules, struct error *error)
{
    const char *nft = find_nft();
    AUTO_BUF struct buf output = {0};
    int ends[2], status;
    pid_t pid;

    if (!nft)
        return error_set(error, "cannot find nft in /usr/sbin, /sbin, /usr/bin or /usr/local/sbin. "
                                "Install the nftables package: 'sudo apt install nftables'");
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(error, "cannot run %s", nft);

    int cause = spawn_nft(nft, rules, ends[1], &pid);

    fd_close(&ends[1]);
    for (ssize_t count; buf_len(&output) < SANDBOX_CONFIG_MAX &&
                        (count = read(ends[0], buf_reserve(&output, KIB), KIB)) > 0;)
        buf_commit(&output, (size_t)count);
    fd_close(&ends[0]);
    errno = cause;
    if (cause || waitpid(pid, &status, 0) < 0)
        return error_errno(error, "cannot run %s", nft);
    return status == 0 || nft_explain(buf_slice(&output), error);
}

bool nft_explain(struct slice output, struct error *error)
{
    struct slice line;

    slice_split(&output, '\n', &line);
    if (slice_contains(line, S("not permitted")) || slice_contains(line, S("Permission denied")))
        return firewall_explain(EPERM, error);
    if (slice_contains(line, S("No such file")))
        return firewall_explain(ENOENT, error);
    if (slice_contains(line, S("upported")))
        return firewall_explain(EOPNOTSUPP, error);
    if (!line.len)
        line = S("nft failed without a message");
    return error_set(error,
                     "cannot install the nftables rules: %.*s. keymoat needs nftables 0.9.3 or "
                     "later; reinstall or upgrade that package",
                     SLICE_ARG(line));
}
