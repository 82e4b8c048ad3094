/* The questions of the runs that use a state folder, as `keymoat approve` shows and answers them.
 */
#pragma once

#include "json/cjson.h"

/* A request that is held, or one that was lately denied in a live run. */
struct question {
    const char *run_id;
    uint64_t id, asked_ns;
    cJSON *json;
};

/* Set the first three members, and zero the rest. */
struct question_list {
    const char *state;
    const char *from; /* the start of a run's id; NULL for every run */
    bool has_denied;  /* those that were denied are wanted too */
    struct strings run_ids;
    VEC(struct question) open; /* those that are held, oldest first; then the rest, newest first */
};

/* How much of the host a rule is to cover. */
enum scope {
    SCOPE_REQUEST,
    SCOPE_READS,
    SCOPE_HOST,
    SCOPE_COUNT
};

struct choice {
    enum {
        CHOICE_NONE,
        CHOICE_NO,
        CHOICE_ONCE,
        CHOICE_RUN,
        CHOICE_SAVE,
    } kind;
    enum scope scope;
};

/* Add the open questions; or unless `only` is 0, the one of that id. */
void question_list_fill(struct question_list *list, uint64_t only);
void question_list_free(struct question_list *list);
void question_list_show_json(const struct question_list *list);

bool question_is_denied(const struct question *question);
bool question_is_open(const char *state, const struct question *question);

/* The --allow for that scope; or NULL if none is offered. None is for an `ask` rule's question. */
const char *question_rule(const struct question *question, enum scope scope);

/* Each text that the workload can make long is cut at `max` bytes, which is SIZE_MAX for never. */
void question_show(const struct question *question, size_t max);

/* Whether the rule that holds it, and so all that a yes would cover, is then shown whole. */
bool question_fits(const struct question *question, size_t max);

/* False, having said why, if the answer had no effect or was not saved. */
bool question_answer(const char *state, const struct question *question, struct choice choice);
