#include "store/revocation_client.h"

#include <inttypes.h>

#include "store/redis.h"

struct client {
    struct loop loop;
    struct redis *redis; /* NULL until the loop is open */
    struct redis_call call;

    /* The latest answer. */
    bool is_answered, is_used;
    struct buf text;
    struct error problem;
};

static void on_answer(struct redis_call *call, const struct redis_reply *reply, const char *problem)
{
    struct client *client = CONTAINER_OF(call, struct client, call);

    client->is_answered = true;
    buf_clear(&client->text);
    if (problem) {
        error_set(&client->problem, "%s", problem);
    } else {
        client->is_used = reply->is_used;
        buf_add(&client->text, reply->text);
    }
}

static bool await_answer(struct client *client)
{
    loop_run_tasks(&client->loop);
    while (!client->is_answered)
        if (!loop_turn(&client->loop))
            return error_errno(&client->problem, "the event loop failed");
    client->is_answered = false;
    return !client->problem.text[0];
}

static bool client_open(struct client *client, const struct store_settings *settings)
{
    if (!loop_open(&client->loop, &client->problem))
        return false;
    client->redis = redis_new(&client->loop, settings, -1);
    client->call.answered = on_answer;
    redis_connect(client->redis, &client->call);
    return await_answer(client);
}

static void client_close(struct client *client)
{
    if (client->redis) {
        redis_free(client->redis);
        loop_run_tasks(&client->loop);
        loop_close(&client->loop);
    }
    buf_free(&client->text);
}

static bool ask(struct client *client, const char *request)
{
    if (redis_problem(client->redis))
        return error_set(&client->problem, "%s", redis_problem(client->redis));
    redis_run(client->redis, &client->call, 0, 0, slice_of(request));
    return await_answer(client);
}

static bool take_change(struct slice text, struct revocation_change *change)
{
    uint64_t before, after;

    if (!redis_take_number(&text, &before) || !redis_take_number(&text, &after))
        return false;
    *change = (struct revocation_change){(time_t)before, (time_t)after};
    return true;
}

bool revocation_client_put(const struct store_settings *settings, const char *name, time_t until,
                           struct revocation_change *change, struct error *error)
{
    CLEANUP(client_close) struct client client = {0};
    AUTO_FREE char *request =
        mem_format("revoke %s %lld %d", name, (long long)until, REVOCATIONS_MAX);

    if (!client_open(&client, settings) || (!ask(&client, request) && !redis_problem(client.redis)))
        return error_set(error, "nothing is stored in %s: %s", settings->name, client.problem.text);
    if (client.problem.text[0])
        return error_set(error, "it may or may not be stored in %s, so try again: %s",
                         settings->name, client.problem.text);
    if (!take_change(buf_slice(&client.text), change))
        return error_set(error, "nothing is stored in %s: " REVOCATIONS_FULL, settings->name);
    return client.is_used || !until ||
           error_set(error,
                     "it is stored in %s, but no gateway has used that store: check the URL "
                     "and the database's number",
                     settings->name);
}

static bool read_all(struct client *client, struct revocations *revocations)
{
    for (uint64_t cursor = 0, has_more = 1; has_more;) {
        AUTO_FREE char *request = mem_format("read %" PRIu64 " 0", cursor);

        if (!ask(client, request))
            return false;

        struct slice text = buf_slice(&client->text);

        if (!redis_take_number(&text, &cursor) || !redis_take_number(&text, &has_more) ||
            !revocations_apply(revocations, text, time(NULL)))
            return error_set(&client->problem, REDIS_GARBLED);
    }
    return true;
}

bool revocation_client_read(const struct store_settings *settings, struct revocations *revocations,
                            struct error *error)
{
    CLEANUP(client_close) struct client client = {0};

    return (client_open(&client, settings) && read_all(&client, revocations)) ||
           error_set(error, "cannot read %s: %s", settings->name, client.problem.text);
}
