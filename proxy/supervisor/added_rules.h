/* The rules that a live run's owner has added, and their way to the worker. */
#pragma once

#include "config/load.h"
#include "ipc/message.h"

/* Zeroed, there are none. */
struct added_rules {
    struct added_rule {
        char *text;
        bool is_once;
        int owner; /* a control request's socket, until it has been told that this is in force */
    } * items;
    size_t count;
    size_t in_force; /* how many some worker has acknowledged */
    size_t sent;     /* how many the present worker has been sent, or can do without */
};

/* The policy of `config` with these rules and one more, for policy_free(). NULL if that one does
 * not parse, or conflicts with the others. */
MUST_USE struct policy *added_rules_try(const struct added_rules *rules,
                                        const struct config *config, const char *text, bool is_once,
                                        struct error *error);

/* Whether that very rule is in force for the run. */
bool added_rules_have(const struct added_rules *rules, const char *text);

/* Takes `owner`. */
void added_rules_append(struct added_rules *rules, const char *text, bool is_once, int owner);

/* Make the ORDER_ALLOW that is due, if one is. Before its start, a worker is sent only those that
 * an earlier one had. */
bool added_rules_compose(struct added_rules *rules, bool has_started, struct message *order);
void added_rules_acknowledge(struct added_rules *rules);

void added_rules_free(struct added_rules *rules);
