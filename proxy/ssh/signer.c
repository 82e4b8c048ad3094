#include "ssh/signer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/print.h"
#include "ssh/agent_message.h"
#include "ssh/agent_transport.h"
#include "ssh/public_key.h"

#define AGENT_VARIABLE "SSH_AUTH_SOCK"

/* Programs run in the signer's folder, whose path may be too long for a socket's address. */
void signer_list_variables(const struct signer *signer, struct strings *variables)
{
    const char *users = getenv(AGENT_VARIABLE);

    FOR_EACH (variable, signer->variables)
        strings_add(variables, *variable);
    if (signer->key_socket)
        VEC_PUSH(*variables, mem_format(AGENT_VARIABLE "=/proc/self/cwd/%s", signer->key_socket));
    else if (users)
        VEC_PUSH(*variables, mem_format(AGENT_VARIABLE "=%s", users));
    VEC_PUSH(*variables, NULL);
}

static struct spawn describe(const struct signer *signer, const char *const *arguments,
                             const struct strings *variables, int asker)
{
    return (struct spawn){.path = arguments[0],
                          .arguments = (char *const *)arguments,
                          .environment = variables->items,
                          .output_max = SOURCE_MAX,
                          .timeout_ms = SIGNING_WAIT_MS,
                          .cancel_fd = asker,
                          .folder = signer->folder};
}

static bool run(const struct signer *signer, const char *const *arguments, int asker,
                struct error *error)
{
    CLEANUP(strings_free) struct strings variables = {0};
    AUTO_BUF struct buf output = {0};

    signer_list_variables(signer, &variables);

    const struct spawn spawn = describe(signer, arguments, &variables, asker);

    return spawn_capture(&spawn, &output, error);
}

static void stop_key_agent(struct signer *signer)
{
    if (signer->key_agent.pid) {
        kill(signer->key_agent.kill_target, SIGKILL);
        (void)!spawn_wait(&signer->key_agent);
    }
    signer->key_agent.pid = 0;
    free(STEAL(signer->key_socket));
}

/* ssh-agent prints its address once it listens. */
static bool start_key_agent(struct signer *signer, struct error *error)
{
    static unsigned started;
    CLEANUP(strings_free) struct strings variables = {0};
    AUTO_FREE char *name = mem_format("agent-%d-%u", getpid(), started++);
    const char *const arguments[] = {signer->ssh_agent, "-D", "-a", name, NULL};
    int ends[2];

    if (!signer->ssh_agent || !signer->ssh_add)
        return error_set(error, "OpenSSH's ssh-agent and ssh-add are not installed");
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(error, "cannot run %s", signer->ssh_agent);
    signer_list_variables(signer, &variables);

    AUTO_CLOSE int from = ends[0];
    const struct spawn spawn = describe(signer, arguments, &variables, -1);
    bool has_started = spawn_start(&spawn, (int[]){-1, ends[1], -1}, &signer->key_agent, error);

    fd_close(&ends[1]);
    signer->key_socket = STEAL(name);
    return has_started && (TEMP_FAILURE_RETRY(read(from, &(char){0}, 1)) == 1 ||
                           error_set(error, "%s did not start", signer->ssh_agent));
}

static bool call_agent(const struct signer *signer, struct slice request, unsigned timeout_ms,
                       int asker, struct buf *reply)
{
    AUTO_CLOSE int folder = open(signer->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *own =
        signer->key_socket ? mem_format("/proc/self/fd/%d/%s", folder, signer->key_socket) : NULL;
    const char *path = own ? own : getenv(AGENT_VARIABLE);

    return path && agent_call(path, request, timeout_ms, asker, reply);
}

bool signer_is_locked(const struct signer *signer)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    AUTO_BUF struct buf listed = {0};
    UNUSED char *room = buf_reserve(&text, 2 * SOURCE_MAX); /* so that reading never grows it */
    struct error ignored;

    return signer->private_file && file_read(signer->private_file, SOURCE_MAX, &text, &ignored) &&
           ssh_key_has_passphrase(buf_slice(&text)) &&
           !(call_agent(signer, (struct slice){&(char){AGENT_REQUEST_IDENTITIES}, 1}, AGENT_IDLE_MS,
                        -1, &listed) &&
             slice_contains(buf_slice(&listed), buf_slice(&signer->key)));
}

static bool ask_at_terminal(const struct signer *signer, struct error *error)
{
    CLEANUP(strings_free) struct strings variables = {0};
    const char *const arguments[] = {signer->ssh_add, "-q", signer->private_file, NULL};
    struct spawned child;

    signer_list_variables(signer, &variables);

    struct spawn spawn = describe(signer, arguments, &variables, -1);

    spawn.shares_group = true;
    return spawn_start(&spawn, (int[]){STDIN_FILENO, -1, STDERR_FILENO}, &child, error) &&
           (spawn_wait(&child) == 0 || error_set(error, "the key is still locked"));
}

bool signer_unlock(struct signer *signer)
{
    const char *use = signer->is_for_logins ? "ssh logs in" : "git signs";
    struct error error;

    if (tcgetpgrp(STDIN_FILENO) != getpgrp() || !signer_is_locked(signer))
        return false;
    print_line(
        PRINT_ERROR,
        "%s with a key that has a passphrase. Enter it for this run, or nothing to skip; the "
        "key stays outside the sandbox",
        use);
    if (start_key_agent(signer, &error) && ask_at_terminal(signer, &error))
        return true;
    stop_key_agent(signer);
    print_line(PRINT_NOTICE, "%s, so %s until you run 'ssh-add %s' outside", error.text,
               signer->is_for_logins ? "ssh cannot log in" : "git cannot sign",
               shell_word_of(signer->private_file).text);
    return true;
}

static bool explain(const struct signer *signer, struct error *error)
{
    if (signer_is_locked(signer))
        return error_set(error,
                         "%s needs its passphrase; run 'ssh-add %s' outside the sandbox, or start "
                         "keymoat at a terminal",
                         signer->private_file, shell_word_of(signer->private_file).text);
    return error_set(error,
                     "%s; see that the key is unlocked or in your ssh-agent, and that '%s' works "
                     "outside the sandbox",
                     error->text, signer->is_for_logins ? "ssh" : "git commit -S");
}

/* The arguments and the files are those that git would give the program. */
bool signer_sign_text(const struct signer *signer, struct slice text, int asker,
                      struct buf *signature, struct error *error)
{
    AUTO_FREE char *input = mem_format("%s/text-%d", signer->folder, getpid());
    AUTO_FREE char *output = mem_format("%s.sig", input), *key = mem_format("%s.key", input);
    const char *const arguments[] = {
        signer->program, "-Y", "sign", "-n", "git", "-f", signer->key_file ? signer->key_file : key,
        input,           NULL};
    AUTO_BUF struct buf line = {0};

    ssh_key_format(&line, buf_slice(&signer->key));

    bool is_signed = file_replace_unsynced(key, buf_slice(&line), error) &&
                     file_replace_unsynced(input, text, error) &&
                     run(signer, arguments, asker, error) &&
                     file_read(output, SOURCE_MAX, signature, error);

    unlink(key);
    unlink(input);
    unlink(output);
    return is_signed || explain(signer, error);
}

static bool ask_agent(const struct signer *signer, struct slice request, int asker,
                      struct buf *reply, struct error *error)
{
    struct slice signature;

    return (call_agent(signer, request, SIGNING_WAIT_MS, asker, reply) &&
            agent_take_reply(buf_slice(reply), AGENT_SIGN_RESPONSE, &signature)) ||
           error_set(error, "no ssh-agent would sign with the key");
}

/* Only an agent signs a bare hash, so a key that is in none gets one for the moment. */
bool signer_forward(struct signer *signer, struct slice request, int asker, struct buf *reply,
                    struct error *error)
{
    if (ask_agent(signer, request, asker, reply, error))
        return true;
    if (!signer->private_file || signer->key_socket)
        return explain(signer, error);

    bool is_signed =
        start_key_agent(signer, error) &&
        run(signer, (const char *[]){signer->ssh_add, signer->private_file, NULL}, asker, error) &&
        ask_agent(signer, request, asker, reply, error);

    stop_key_agent(signer);
    return is_signed || explain(signer, error);
}

void signer_free(struct signer *signer)
{
    stop_key_agent(signer);
    buf_free(&signer->key);
    free(signer->key_file);
    free(signer->private_file);
    free(signer->program);
    free(signer->ssh_agent);
    free(signer->ssh_add);
    strings_free(&signer->variables);
    free(signer->folder);
    *signer = (struct signer){0};
}
