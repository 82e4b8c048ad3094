#include "cli/questions.h"

#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/print.h"
#include "cli/allow.h"
#include "cli/print_verdict.h"

static const struct {
    const char *member, *label;
} scopes[SCOPE_COUNT] = {
    [SCOPE_REQUEST] = {"allow_request", "this request"},
    [SCOPE_READS] = {"allow_reads", "reads on this host"},
    [SCOPE_HOST] = {"allow_host", "all on this host"},
};

void question_list_free(struct question_list *list)
{
    FOR_EACH (question, list->open)
        cJSON_Delete(question->json);
    free(list->open.items);
    strings_free(&list->run_ids);
}

bool question_is_denied(const struct question *question)
{
    return json_text(question->json, "denied") != NULL;
}

static void add_from_run(struct question_list *list, const char *run_id, uint64_t only)
{
    CLEANUP(message_clear) struct message message = {.type = CONTROL_LIST_QUESTIONS};
    struct error ignored;

    if (control_call(list->state, run_id, &message, NULL, &ignored) != CONTROL_DONE)
        return;

    struct unpacker in = {.rest = buf_slice(&message.body)};

    for (size_t left = unpack_count(&in); left; left--) {
        struct question question = {run_id, .id = unpack_number(&in)};

        question.asked_ns = unpack_number(&in);
        question.json = json_parse_object(unpack_bytes(&in));
        if (!in.has_failed && (!only || question.id == only) &&
            (list->has_denied || !question_is_denied(&question)))
            VEC_PUSH(list->open, question);
        else
            cJSON_Delete(question.json);
    }
}

static int by_urgency(const void *a, const void *b)
{
    const struct question *one = a, *other = b;
    int by_age = one->asked_ns != other->asked_ns ? (one->asked_ns < other->asked_ns ? -1 : 1)
                                                  : (one->id > other->id) - (one->id < other->id);

    if (question_is_denied(one) != question_is_denied(other))
        return question_is_denied(one) ? 1 : -1;
    return question_is_denied(one) ? -by_age : by_age;
}

void question_list_fill(struct question_list *list, uint64_t only)
{
    control_list_runs(list->state, &list->run_ids);
    FOR_EACH (run_id, list->run_ids)
        if (slice_starts(slice_of(*run_id), slice_of(list->from)))
            add_from_run(list, *run_id, only);
    VEC_SORT(list->open, by_urgency);
}

bool question_is_open(const char *state, const struct question *question)
{
    CLEANUP(question_list_free) struct question_list now = {state, .has_denied = true};

    add_from_run(&now, question->run_id, question->id);
    return now.open.count > 0;
}

const char *question_rule(const struct question *question, enum scope scope)
{
    return json_text(question->json, scopes[scope].member);
}

/* The label, and at most `max` bytes of the text once it is escaped. */
static void show_line(const char *label, const char *text, size_t max)
{
    AUTO_BUF struct buf escaped = {0};

    if (!text)
        return;
    escape_printable(&escaped, slice_of(text));

    struct slice rest = buf_slice(&escaped), shown = slice_take(&rest, max);
    AUTO_FREE char *cut = rest.len ? mem_format(" [and %zu more bytes]", rest.len) : NULL;

    print_result_line("%s %.*s%s", label, SLICE_ARG(shown), cut ? cut : "");
}

static void show_member(const struct question *question, const char *name, size_t max)
{
    AUTO_FREE char *label = mem_format("  %-8s", name);

    show_line(label, json_text(question->json, name), max);
}

static const cJSON *session_of(const struct question *question)
{
    const cJSON *session = cJSON_GetObjectItemCaseSensitive(question->json, "session");

    return cJSON_IsObject(session) ? session : NULL;
}

static void show_session(const struct question *question, size_t max)
{
    const cJSON *value;

    cJSON_ArrayForEach (value, session_of(question)) {
        AUTO_FREE char *pair =
            mem_format("%s=%.*s", value->string, SLICE_ARG(slice_of(cJSON_GetStringValue(value))));

        show_line("  session ", pair, max);
    }
}

static void write_session(struct json_writer *json, const cJSON *session)
{
    const cJSON *value;

    json_begin_object(json, "session");
    cJSON_ArrayForEach (value, session) {
        json_write_name(json, slice_of(value->string));
        json_write_string(json, NULL, cJSON_GetStringValue(value));
    }
    json_end_object(json);
}

/* What holds it, unless that is --ask. For free(); or NULL. */
static char *describe_holder(const struct question *question)
{
    const char *rule = json_text(question->json, "rule");

    return rule && !question_rule(question, SCOPE_HOST)
               ? mem_format("'%s' in service %.*s", rule,
                            SLICE_ARG(slice_of(json_text(question->json, "service"))))
               : NULL;
}

bool question_fits(const struct question *question, size_t max)
{
    AUTO_FREE char *holder = describe_holder(question);
    AUTO_BUF struct buf escaped = {0};

    escape_printable(&escaped, slice_of(holder));
    return buf_len(&escaped) <= max;
}

void question_show(const struct question *question, size_t max)
{
    AUTO_FREE char *id = mem_format("%ju ", (uintmax_t)question->id);
    AUTO_FREE char *holder = describe_holder(question);

    show_line(id, json_text(question->json, "request"), max);
    show_member(question, "content", max);
    show_member(question, "policy", max);
    show_member(question, "client", max);
    show_session(question, max);
    show_member(question, "denied", max);
    if (!question_is_denied(question))
        show_line("  held by ", holder ? holder : "--ask", max);
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        AUTO_FREE char *label = mem_format("  [%d] %-19s", scope + 1, scopes[scope].label);

        show_line(label, question_rule(question, scope), scope == SCOPE_REQUEST ? max : SIZE_MAX);
    }
    if (json_text(question->json, "credential_of"))
        print_result_line("  What you allow is sent with the credential of the service %s.",
                          json_text(question->json, "credential_of"));
}

void question_list_show_json(const struct question_list *list)
{
    static const char *const always[] = {"request", "content", "policy",
                                         "client",  "service", "rule"};
    static const char *const if_there[] = {"denied", "allow_request", "allow_reads", "allow_host",
                                           "credential_of"};
    AUTO_BUF struct buf out = {0};
    struct json_writer json = {.out = &out};

    json_begin_array(&json, NULL);
    FOR_EACH (question, list->open) {
        AUTO_FREE char *id = mem_format("%ju", (uintmax_t)question->id);

        json_begin_object(&json, NULL);
        json_write_string(&json, "id", id);
        for (size_t i = 0; i < COUNT_OF(always); i++)
            json_write_string(&json, always[i], json_text(question->json, always[i]));
        for (size_t i = 0; i < COUNT_OF(if_there); i++)
            if (json_text(question->json, if_there[i]))
                json_write_string(&json, if_there[i], json_text(question->json, if_there[i]));
        if (session_of(question))
            write_session(&json, session_of(question));
        json_end_object(&json);
    }
    json_end_array(&json);
    puts(buf_string(&out));
}

static bool send_word(const char *state, const struct question *question, const char *word,
                      struct error *error)
{
    CLEANUP(message_clear) struct message message = {.type = CONTROL_ANSWER};
    const struct passwd *user = getpwuid(getuid());
    AUTO_FREE char *answer = user ? mem_format("%s\n%s", word, user->pw_name)
                                  : mem_format("%s\nuid %ju", word, (uintmax_t)getuid());

    pack_number(&message.body, question->id);
    pack_bytes(&message.body, slice_of(answer));
    return control_call(state, question->run_id, &message, NULL, error) == CONTROL_DONE;
}

/* A rule for the run ends the questions that it covers. One for a single request does not. */
static bool add_rule(const char *state, const struct question *question, struct choice choice,
                     struct error *error)
{
    const char *rule = question_rule(question, choice.scope);
    struct error ignored;

    if (!rule && choice.scope == SCOPE_REQUEST)
        rule = question_rule(question, SCOPE_HOST); /* a tunnel has no narrower one */
    if (!rule)
        return error_set(error, "reads on this host would not cover that request");
    if (!allow_in_run(state, question->run_id, rule, choice.kind == CHOICE_ONCE, error))
        return false;
    if (choice.kind == CHOICE_ONCE)
        send_word(state, question, "once", &ignored);
    return choice.kind != CHOICE_SAVE || allow_save_for_run(state, question->run_id, rule, error);
}

static bool deliver(const char *state, const struct question *question, struct choice choice,
                    struct error *error)
{
    if (choice.kind == CHOICE_NO)
        return send_word(state, question, "no", error);
    if (question_rule(question, SCOPE_HOST) &&
        (choice.kind != CHOICE_ONCE || question_is_denied(question)))
        return add_rule(state, question, choice, error);
    if (choice.kind == CHOICE_SAVE || (choice.kind == CHOICE_RUN && choice.scope != SCOPE_REQUEST))
        return error_set(error, "a rule of the policy holds that request; answer --once or --run");
    return send_word(state, question, choice.kind == CHOICE_ONCE ? "once" : "run", error);
}

bool question_answer(const char *state, const struct question *question, struct choice choice)
{
    struct error error;

    if (deliver(state, question, choice, &error))
        return true;
    print_line(PRINT_ERROR, "%s", error.text);
    return false;
}
