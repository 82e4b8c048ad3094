#include "run/live.h"

#include <time.h>
#include <unistd.h>

#include "audit/record.h"
#include "run/ports.h"

static bool describe(void *owner, struct control_request *request, UNUSED struct error *error)
{
    const struct live *live = owner;

    buf_add(&request->reply, buf_slice(&live->description));
    return true;
}

static bool allow(void *owner, struct control_request *request, struct error *error)
{
    struct supervisor *supervisor = ((struct live *)owner)->supervisor;
    struct added_rules *rules = &supervisor->added_rules;
    AUTO_FREE char *rule = unpack_string(&request->in, false);
    bool is_once = unpack_number(&request->in);

    if (!control_request_is_whole(request, error))
        return false;
    if (!supervisor->policy->is_live)
        return error_set(error, "with --remote, only the gateway's policy allows");
    if (added_rules_have(rules, rule))
        return true;

    AUTO_POLICY struct policy *widened =
        added_rules_try(rules, supervisor->config, rule, is_once, error);

    if (!widened || !ports_follow_policy(supervisor, widened, error))
        return false;
    added_rules_append(rules, rule, is_once, request->socket);
    request->socket = -1;
    worker_process_update(&supervisor->worker);
    return true;
}

void live_open(struct live *live, struct supervisor *supervisor, const char *working_folder,
               char *const *command)
{
    *live = (struct live){.supervisor = supervisor};
    pack_number(&live->description, (uint64_t)getpid());
    pack_number(&live->description, (uint64_t)time(NULL));
    pack_string(&live->description, working_folder);
    pack_string(&live->description, command[0]);
    control_server_add(&supervisor->control,
                       (struct control_handler){CONTROL_DESCRIBE, describe, live});
    control_server_add(&supervisor->control, (struct control_handler){CONTROL_ALLOW, allow, live});
    control_server_open(&supervisor->control, supervisor);
    audit_record_live(supervisor->log);
}

static void tell(void *prompt, const char *notice, bool is_held)
{
    prompt_notify(prompt, notice, is_held);
}

void live_attend(struct live *live, struct console *console)
{
    struct supervisor *supervisor = live->supervisor;

    if (!supervisor)
        return;

    const char *const words[] = {"/proc/self/exe",
                                 "approve",
                                 "--keys",
                                 "--from",
                                 supervisor->log_upkeep.run_id,
                                 "--state",
                                 supervisor->state_folder};
    struct strings command = {0};

    for (size_t i = 0; i < COUNT_OF(words); i++)
        strings_add(&command, words[i]);
    VEC_PUSH(command, NULL);
    prompt_open(&live->prompt, console, &supervisor->loop, command, &supervisor->questions.count);
    supervisor->questions.tell = tell;
    supervisor->questions.owner = &live->prompt;
}

void live_close(struct live *live)
{
    prompt_close(&live->prompt);
    buf_free(&live->description);
}
