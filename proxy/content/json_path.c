#include "content/json_path.h"

#include <stdio.h>

#include "base/ascii.h"
#include "json/reader.h"

/* Bit n is set if n steps of the path can lead to this value. */
typedef uint32_t positions;

/* How far one rule's path has come at a value: `at` under some reading, and `surely` under all.
 * Only a required field needs the second. */
struct cursor {
    size_t rule;
    positions at, surely;
    size_t found_before; /* the rule's `found`, when the value began */
};

/* One rule, during a walk. */
struct progress {
    positions keys, each, any_depth; /* which of its steps are of these kinds */
    positions end;                   /* where the whole path has been taken */

    size_t found; /* how many values have exactly the keys of the path */
    bool has_gap; /* some item of a list on the path had no such value */

    /* The object that holds a forbidden value, which its other members may yet excuse; or NULL. */
    const char *excusable;
};

struct walk {
    const struct field_rule *const *rules;
    const struct session_values *session;
    struct progress *progress; /* one for each rule */
    struct cursor *cursors;    /* those of each open value, the outermost first */
    size_t capacity;
    struct buf room, *objection;
    struct json_path_outcome outcome;
};

/* A value that some path reaches. */
struct visit {
    struct walk *walk;
    size_t first, end;  /* its cursors */
    uint32_t initials;  /* of the keys that its cursors could follow */
    const char *object; /* where the nearest object begins, of itself and those around it */
};

/* 1, 1.0 and 10e-1 are one number. */
static const char *deny_number(const struct wildcards *deny, struct slice number,
                               const struct session_values *session)
{
    AUTO_FREE char *written = slice_dup(number);
    char plain[32];

    snprintf(plain, sizeof(plain), "%.15g", strtod(written, NULL) + 0.0);
    return wildcards_deny(deny, slice_of(plain), session);
}

static bool judge_value(struct walk *walk, const struct field_rule *rule, struct slice value)
{
    struct slice text = value;

    buf_clear(walk->objection);
    if (json_is(value, '"') && !json_decode(value, &walk->room, &text)) {
        buf_format(walk->objection,
                   "%s holds \\u0000 or half of a surrogate pair, or has escapes and is "
                   "over " CONTENT_DECODED_TEXT,
                   rule->text);
        return false;
    }

    const char *denial = wildcards_deny(&rule->deny, text, walk->session);

    if (!denial && rule->deny.count && strchr("-0123456789", value.ptr[0]))
        denial = deny_number(&rule->deny, value, walk->session);
    if (denial) {
        buf_format(walk->objection, "%s may not match '%s'", rule->text, denial);
        return false;
    }
    if (rule->has_allow && !wildcards_allow_for(&rule->allow, text, walk->session)) {
        buf_format(walk->objection, "%s must match one of: ", rule->text);
        wildcards_add_text(walk->objection, &rule->allow);
        return false;
    }
    return true;
}

static struct progress progress_of(const struct field_rule *rule)
{
    struct progress progress = {.end = 1U << rule->steps.count};

    for (size_t i = 0; i < rule->steps.count; i++) {
        enum step_kind kind = rule->steps.items[i].kind;

        progress.keys |= (positions)(kind == STEP_KEY) << i;
        progress.each |= (positions)(kind == STEP_EACH) << i;
        progress.any_depth |= (positions)(kind == STEP_ANY_DEPTH) << i;
    }
    return progress;
}

/* Add the steps that can be taken without moving. */
static positions widen(const struct progress *progress, positions at, bool is_list)
{
    positions free_steps = progress->any_depth | (is_list ? 0 : progress->each);

    for (positions more = at; more; at |= more)
        more = (more & free_steps) << 1;
    return at;
}

static positions into_item(const struct progress *progress, positions at)
{
    return (at & ~progress->each) | (at & progress->each) << 1;
}

static positions into_member(const struct field_rule *rule, const struct progress *progress,
                             positions at, struct slice key, bool may_resemble)
{
    positions any_key = at & ~(progress->keys | progress->any_depth | progress->end);
    positions next = (at & progress->any_depth) | any_key << 1;

    for (positions left = at & progress->keys; left; left &= left - 1) {
        int step = __builtin_ctz(left);
        struct slice name = rule->steps.items[step].key;

        if (slice_equal(key, name) || (may_resemble && json_key_resembles(key, name)))
            next |= 2U << step;
    }
    return next;
}

/* A set of first letters, by which most members are passed over without a look at any rule. A key
 * that begins with something else could resemble any. */
static uint32_t initial_of(struct slice key)
{
    return key.len && ascii_is_alpha(key.ptr[0]) ? 1U << (ascii_lower(key.ptr[0]) - 'a')
                                                 : UINT32_MAX;
}

static uint32_t initials_at(const struct field_rule *rule, const struct progress *progress,
                            positions at)
{
    uint32_t initials = 0;

    for (at &= ~progress->end; at; at &= at - 1)
        initials |= initial_of(rule->steps.items[__builtin_ctz(at)].key);
    return initials;
}

static bool forbid(struct walk *walk, size_t rule)
{
    walk->outcome = (struct json_path_outcome){.is_forbidden = true, .rule = rule};
    return false;
}

/* Whether a checked object has one of the members that the rule's `unless` names. */
static bool is_excused(const struct field_rule *rule, struct slice object)
{
    struct slice value;

    FOR_EACH (member, rule->unless)
        if (json_find(object, slice_of(member->key), &value) &&
            slice_equal(value, slice_of(member->value ? "true" : "false")))
            return true;
    return false;
}

/* Judge a value that has been taken. `holder` is where the nearest object around it begins. */
static bool judge_cursor(struct walk *walk, const struct cursor *cursor, struct slice value,
                         const char *holder)
{
    const struct field_rule *rule = walk->rules[cursor->rule];
    struct progress *progress = &walk->progress[cursor->rule];

    if (progress->excusable == value.ptr) {
        progress->excusable = NULL;
        if (!is_excused(rule, value)) {
            buf_clear(walk->objection);
            buf_format(walk->objection, "this %s needs", rule->text);
            FOR_EACH (member, rule->unless)
                buf_format(walk->objection, "%s %s: %s", member > rule->unless.items ? " or" : "",
                           member->key, member->value ? "true" : "false");
            return forbid(walk, cursor->rule);
        }
    }
    if (!(cursor->at & progress->end) || json_is(value, '[') || json_is(value, 'n'))
        return true;
    progress->found += (cursor->surely & progress->end) != 0;
    if (judge_value(walk, rule, json_is(value, '{') ? S("{}") : value))
        return true;
    if (!rule->unless.count || !holder || (progress->excusable && progress->excusable != holder))
        return forbid(walk, cursor->rule);
    progress->excusable = holder;
    return true;
}

static void add_cursor(struct visit *visit, size_t rule, positions at, positions surely)
{
    struct walk *walk = visit->walk;

    if (visit->end == walk->capacity)
        walk->cursors = mem_grow(walk->cursors, walk->capacity++, sizeof(*walk->cursors));
    walk->cursors[visit->end++] = (struct cursor){rule, at, surely, walk->progress[rule].found};
}

static json_child_fn take_child;

static bool take_value(struct json_checker *checker, struct visit *visit, bool is_item)
{
    struct walk *walk = visit->walk;
    const char *holder = visit->object;

    json_skip_spaces(&checker->rest);

    struct slice value = checker->rest;

    for (size_t i = visit->first; i < visit->end; i++) {
        struct cursor *cursor = &walk->cursors[i];
        const struct progress *progress = &walk->progress[cursor->rule];

        cursor->at = widen(progress, cursor->at, json_is(value, '['));
        cursor->surely = widen(progress, cursor->surely, json_is(value, '['));
        if (json_is(value, '{'))
            visit->initials |= initials_at(walk->rules[cursor->rule], progress, cursor->at);
    }
    if (json_is(value, '{'))
        visit->object = value.ptr;
    if (!json_checker_take(checker, take_child, visit))
        return false;
    value.len -= checker->rest.len;
    for (size_t i = visit->first; i < visit->end; i++) {
        const struct cursor *cursor = &walk->cursors[i];
        struct progress *progress = &walk->progress[cursor->rule];

        if ((cursor->at & progress->end || progress->excusable) &&
            !judge_cursor(walk, cursor, value, holder))
            return false;

        /* With `**`, an item may be merely searched, and not on the path itself. */
        if (cursor->surely && is_item && !progress->any_depth)
            progress->has_gap |= progress->found == cursor->found_before;
    }
    return true;
}

static bool take_child(struct json_checker *checker, const struct slice *key, void *argument)
{
    const struct visit *parent = argument;
    struct walk *walk = parent->walk;
    struct visit child = {walk, parent->end, parent->end, .object = parent->object};

    if (key && !(parent->initials & initial_of(*key)))
        return json_checker_skip(checker);
    for (size_t i = parent->first; i < parent->end; i++) {
        struct cursor from = walk->cursors[i];
        const struct field_rule *rule = walk->rules[from.rule];
        const struct progress *progress = &walk->progress[from.rule];
        positions at =
            key ? into_member(rule, progress, from.at, *key, true) : into_item(progress, from.at);

        if (at && from.surely)
            from.surely = key ? into_member(rule, progress, from.surely, *key, false)
                              : into_item(progress, from.surely);
        if (at)
            add_cursor(&child, from.rule, at, from.surely);
    }
    return child.end > child.first ? take_value(checker, &child, !key) : json_checker_skip(checker);
}

static void check_required(struct walk *walk, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (walk->rules[i]->is_required &&
            (!walk->progress[i].found || walk->progress[i].has_gap)) {
            buf_clear(walk->objection);
            buf_format(walk->objection, "%s must be given", walk->rules[i]->text);
            forbid(walk, i);
            return;
        }
    }
}

struct json_path_outcome json_path_judge_all(const struct field_rule *const *rules, size_t count,
                                             struct slice json,
                                             const struct session_values *session,
                                             struct buf *objection)
{
    AUTO_FREE struct progress *progress = mem_alloc(count * sizeof(*progress));
    struct walk walk = {
        .rules = rules, .session = session, .progress = progress, .objection = objection};
    struct json_checker checker = {.rest = json};
    struct visit top = {.walk = &walk};

    for (size_t i = 0; i < count; i++) {
        progress[i] = progress_of(rules[i]);
        add_cursor(&top, i, 1, rules[i]->is_required);
    }

    const char *fault =
        json_checker_finish(&checker, !json.len || take_value(&checker, &top, false));

    if (!fault)
        check_required(&walk, count);
    else if (!walk.outcome.is_forbidden)
        walk.outcome.fault = fault;
    free(walk.cursors);
    buf_free(&walk.room);
    return walk.outcome;
}

bool json_path_judge(const struct field_rule *rule, struct slice json,
                     const struct session_values *session, struct buf *objection)
{
    struct json_path_outcome outcome = json_path_judge_all(&rule, 1, json, session, objection);

    return !outcome.fault && !outcome.is_forbidden;
}
