/* keymoat approve: answer for the requests that an `ask` rule is holding. */
#include <poll.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "cli/print_verdict.h"
#include "ipc/control.h"
#include "json/cjson.h"

struct question {
    const char *run_id;
    uint64_t id, asked_ns;
    cJSON *json;
};

struct questions {
    const char *state;
    struct strings run_ids;
    VEC(struct question) open; /* oldest first */
};

static void questions_free(struct questions *questions)
{
    FOR_EACH (question, questions->open)
        cJSON_Delete(question->json);
    free(questions->open.items);
    strings_free(&questions->run_ids);
}

/* Add that run's question with the id `only`, or if that is 0, all of its questions. */
static void list_run_questions(struct questions *questions, const char *run_id, uint64_t only)
{
    CLEANUP(message_clear) struct message message = {.type = CONTROL_LIST_QUESTIONS};
    struct error ignored;

    if (control_call(questions->state, run_id, &message, NULL, &ignored) != CONTROL_DONE)
        return;

    struct unpacker in = {.rest = buf_slice(&message.body)};

    for (size_t left = unpack_count(&in); left; left--) {
        struct question question = {run_id, .id = unpack_number(&in)};

        question.asked_ns = unpack_number(&in);

        struct slice json = unpack_bytes(&in);

        if (in.has_failed || (only && question.id != only))
            continue;
        question.json = json_parse_object(json);
        VEC_PUSH(questions->open, question);
    }
}

static int by_age(const void *a, const void *b)
{
    const struct question *one = a, *other = b;

    if (one->asked_ns != other->asked_ns)
        return one->asked_ns < other->asked_ns ? -1 : 1;
    return (one->id > other->id) - (one->id < other->id);
}

/* Add the open questions of every run, or only those with the id `only`. */
static void gather(struct questions *questions, const char *state, const char *only)
{
    uint64_t id = 0;

    questions->state = state;
    if (only && !(slice_to_number(slice_of(only), UINT64_MAX, &id) && id))
        return;
    control_list_runs(state, &questions->run_ids);
    FOR_EACH (run_id, questions->run_ids)
        list_run_questions(questions, *run_id, id);
    VEC_SORT(questions->open, by_age);
}

static bool is_waiting(const char *state, const struct question *question)
{
    CLEANUP(questions_free) struct questions now = {.state = state};

    list_run_questions(&now, question->run_id, question->id);
    return now.open.count > 0;
}

static const char *member(const struct question *question, const char *name)
{
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(question->json, name));

    return text ? text : "";
}

static void show(const struct question *question)
{
    print_result_line("%ju  %s", (uintmax_t)question->id, member(question, "request"));
    if (*member(question, "content"))
        print_result_line("  content  %s", member(question, "content"));
    if (*member(question, "policy"))
        print_result_line("  policy   %s", member(question, "policy"));
    if (*member(question, "client"))
        print_result_line("  client   %s", member(question, "client"));
    print_result_line("  held by  '%s' in service %s", member(question, "rule"),
                      member(question, "service"));
}

static void show_json(const struct questions *questions)
{
    static const char *const names[] = {"request", "content", "policy",
                                        "client",  "service", "rule"};
    AUTO_BUF struct buf out = {0};
    struct json_writer json = {.out = &out};

    json_begin_array(&json, NULL);
    FOR_EACH (question, questions->open) {
        AUTO_FREE char *id = mem_format("%ju", (uintmax_t)question->id);

        json_begin_object(&json, NULL);
        json_write_string(&json, "id", id);
        for (size_t i = 0; i < COUNT_OF(names); i++)
            json_write_string(&json, names[i], json_text(question->json, names[i]));
        json_end_object(&json);
    }
    json_end_array(&json);
    puts(buf_string(&out));
}

static bool give(const char *state, const struct question *question, const char *answer)
{
    CLEANUP(message_clear) struct message message = {.type = CONTROL_ANSWER};
    struct error error;

    pack_number(&message.body, question->id);
    pack_bytes(&message.body, slice_of(answer));
    if (control_call(state, question->run_id, &message, NULL, &error) == CONTROL_DONE)
        return true;
    print_line(PRINT_ERROR, "%s", error.text);
    return false;
}

/* A byte at a time, so that poll() tells the truth about the lines after it. */
static bool read_line(struct buf *line)
{
    for (char c; read(STDIN_FILENO, &c, 1) == 1; buf_add_byte(line, c))
        if (c == '\n' || buf_len(line) > KIB)
            return true;
    return buf_len(line) > 0;
}

static const char *answer_in(struct slice line)
{
    static const char *const words[][3] = {{"once", "o", "y"}, {"run", "r", "r"}, {"no", "n", "n"}};

    for (size_t i = 0; i < COUNT_OF(words); i++)
        for (size_t j = 0; j < COUNT_OF(words[i]); j++)
            if (slice_equal_nocase(slice_trim(line), slice_of(words[i][j])))
                return words[i][0];
    return NULL;
}

/* False at the end of the input. */
static bool prompt(const char *state, const struct question *question)
{
    const char *answer = NULL;

    show(question);
    tcflush(STDIN_FILENO, TCIFLUSH); /* what was typed before this was shown is no answer to it */
    while (!answer) {
        AUTO_BUF struct buf line = {0};

        fputs("Allow it? [o]nce, all under this rule for the [r]un, or [n]o: ", stdout);
        fflush(stdout);
        while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, QUESTION_CHECK_MS) != 1) {
            if (!is_waiting(state, question)) {
                puts("\nIt is no longer waiting.");
                return true;
            }
        }
        if (!read_line(&line))
            return false;
        answer = answer_in(buf_slice(&line));
    }
    give(state, question, answer);
    return true;
}

static int answer_each(const char *state)
{
    for (bool is_idle = false;;) {
        CLEANUP(questions_free) struct questions questions = {0};
        struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

        gather(&questions, state, NULL);
        if (!questions.open.count && !is_idle)
            print_line(PRINT_NOTICE, "waiting for a request to approve; Ctrl-C ends");
        is_idle = !questions.open.count;
        if (is_idle ? poll(&input, 1, 0) == 1 && !(input.revents & POLLIN)
                    : !prompt(state, questions.open.items))
            return EXIT_SUCCESS;
        if (is_idle)
            poll(NULL, 0, QUESTION_CHECK_MS);
    }
}

static int approve(const struct arguments *arguments)
{
    const char *id = arguments->operands.count ? arguments->operands.items[0] : NULL;
    const char *answer = arguments->once      ? "once"
                         : arguments->for_run ? "run"
                         : arguments->no      ? "no"
                                              : NULL;
    bool lists = arguments->list || arguments->json;
    CLEANUP(questions_free) struct questions questions = {0};
    struct error error;
    AUTO_FREE char *state = state_folder(arguments, &error);

    if (!state || arguments->operands.count > 1 ||
        arguments->once + arguments->for_run + arguments->no + lists > 1) {
        print_line(PRINT_ERROR, "%s",
                   state ? "give at most one id, and one of --once, --run, --no and --list"
                         : error.text);
        return STATUS_USAGE;
    }
    if (!id && !answer && !lists)
        return answer_each(state);
    gather(&questions, state, id);
    if (arguments->json)
        show_json(&questions);
    else if (lists || answer)
        FOR_EACH (question, questions.open)
            show(question);
    if (lists)
        return EXIT_SUCCESS;
    if (questions.open.count != 1) {
        print_line(PRINT_ERROR, "%s",
                   questions.open.count ? "several requests are waiting; name one by its id"
                   : id ? "no request of that id is waiting; see 'keymoat approve --list'"
                        : "no request is waiting");
        return EXIT_FAILURE;
    }
    return (answer ? give(state, questions.open.items, answer)
                   : prompt(state, questions.open.items))
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

static const struct option_spec approve_option_specs[] = {
    {"list", 0, OPTION_FLAG, ARGUMENT(list), NULL, "show what is waiting, and answer nothing"},
    {"once", 0, OPTION_FLAG, ARGUMENT(once), NULL, "allow this request"},
    {"run", 0, OPTION_FLAG, ARGUMENT(for_run), NULL,
     "allow all that its rule covers, for the rest of the run"},
    {"no", 0, OPTION_FLAG, ARGUMENT(no), NULL, "refuse it"},
    {0},
};

const struct command command_approve = {
    .name = "approve",
    .operands = "[ID]",
    .summary = "Answer for requests that an 'ask' rule is holding",
    .example = "keymoat approve",
    .options = {approve_option_specs, json_option_specs, state_option_specs},
    .usage_status = STATUS_USAGE,
    .run = approve,
};
