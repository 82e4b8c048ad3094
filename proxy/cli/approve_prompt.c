#include "cli/approve_prompt.h"

#include <poll.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/print.h"
#include "http/message.h"
#include "tty/keys.h"

static bool has_input(int milliseconds)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, milliseconds) == 1;
}

/* False, having said so, if the request has stopped waiting. A denied one can be allowed at any
 * time. */
static bool await_input(const char *state, const struct question *question)
{
    fflush(stdout);
    while (!has_input(QUESTION_CHECK_MS)) {
        if (!question_is_denied(question) && !question_is_open(state, question)) {
            puts("\nIt is no longer waiting.");
            return false;
        }
    }
    return true;
}

static void ask(const struct question *question)
{
    if (!question_rule(question, SCOPE_HOST))
        fputs("Allow it? [o]nce, all under this rule for the [r]un, or [n]o: ", stdout);
    else
        printf("Allow it? A number for this run, [s] and a number to save it too, %sor [n]o: ",
               question_rule(question, SCOPE_REQUEST) ? "[o]nce, " : "");
}

static struct choice choice_in(const struct question *question, struct slice word)
{
    static const struct {
        const char *spellings;
        struct choice choice;
    } words[] = {{"once,o,y", {CHOICE_ONCE, SCOPE_REQUEST}},
                 {"run,r", {CHOICE_RUN, SCOPE_REQUEST}},
                 {"no,n", {CHOICE_NO, SCOPE_REQUEST}}};

    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (word.len && http_list_contains(slice_of(words[i].spellings), word))
            return words[i].choice;

    bool saves = slice_skip(&word, S("s"));
    uint64_t number;

    if (slice_to_number(slice_trim(word), SCOPE_COUNT, &number) && number &&
        question_rule(question, (enum scope)(number - 1)))
        return (struct choice){saves ? CHOICE_SAVE : CHOICE_RUN, (enum scope)(number - 1)};
    return (struct choice){0};
}

/* By lines. */

/* A byte at a time, so that poll() tells the truth about the lines after it. */
static bool read_line(struct buf *line)
{
    for (char c; read(STDIN_FILENO, &c, 1) == 1; buf_add_byte(line, c))
        if (c == '\n' || buf_len(line) > KIB)
            return true;
    return buf_len(line) > 0;
}

bool prompt_for_line(const char *state, const struct question *question)
{
    struct choice choice = {0};

    question_show(question, SIZE_MAX);
    tcflush(STDIN_FILENO, TCIFLUSH); /* what was typed before this was shown is no answer to it */
    while (choice.kind == CHOICE_NONE) {
        AUTO_BUF struct buf line = {0};

        ask(question);
        if (!await_input(state, question))
            return true;
        if (!read_line(&line))
            return false;
        choice = choice_in(question, slice_trim(buf_slice(&line)));
    }
    question_answer(state, question, choice);
    return true;
}

/* A script that feeds it answers means them for the policy's own `ask` rules, and for no denial. */
void prompt_by_lines(const char *state, const char *from)
{
    for (bool is_idle = false;;) {
        CLEANUP(question_list_free)
        struct question_list list = {state, from, .has_denied = isatty(STDIN_FILENO)};
        struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

        question_list_fill(&list, 0);
        if (!list.open.count && !is_idle)
            print_line(PRINT_NOTICE, "waiting for a request to approve; Ctrl-C ends");
        is_idle = !list.open.count;
        if (is_idle ? poll(&input, 1, 0) == 1 && !(input.revents & POLLIN)
                    : !prompt_for_line(state, list.open.items))
            return;
        if (is_idle)
            poll(NULL, 0, QUESTION_CHECK_MS);
    }
}

/* By keys. */

#define CLEAR_SCREEN "\033[H\033[2J"
#define LEAVING_KEYS "\033\003\004\035q" /* Esc, Ctrl-C, Ctrl-D and the escape key too */

/* 0 for what is no key. The end of the input counts as leaving. */
static char read_key(struct sequence_reader *reader)
{
    char bytes[TERMINAL_READ_SIZE];
    ssize_t count = read(STDIN_FILENO, bytes, sizeof(bytes));

    return count > 0 ? keys_take_lone(reader, (struct slice){bytes, (size_t)count}) : 'q';
}

/* Keys that were meant for the agent or the last question, and the terminal's late replies. */
static void drop_input(struct sequence_reader *reader)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

    while (poll(&input, 1, PROMPT_QUIET_MS) == 1 && input.revents == POLLIN)
        read_key(reader);
}

static void await_key(struct sequence_reader *reader)
{
    drop_input(reader);
    fputs("\nPress a key to go on.", stdout);
    fflush(stdout);
    while (has_input(-1) && !read_key(reader))
        continue;
}

/* False if the person leaves. The screen cannot be scrolled, so nothing may push a line off it. And
 * the workload can withdraw a request just as a key is pressed, which must not answer the next. */
static bool prompt_for_key(const struct question_list *list, struct sequence_reader *reader)
{
    const struct question *question = list->open.items;
    bool fits = question_fits(question, PROMPT_TEXT_MAX);
    struct choice choice = {0};

    printf(CLEAR_SCREEN "keymoat: 1 of %zu to answer. Esc leaves it for later.\n\n",
           list->open.count);
    question_show(question, PROMPT_TEXT_MAX);
    putchar('\n');
    if (fits)
        ask(question);
    else
        printf("To see all of it, run in another terminal: keymoat approve %ju\nOr [n]o: ",
               (uintmax_t)question->id);
    for (bool saves = false; fits ? choice.kind == CHOICE_NONE : choice.kind != CHOICE_NO;) {
        if (!await_input(list->state, question)) {
            await_key(reader);
            return true;
        }

        char key = read_key(reader);

        if (key && strchr(LEAVING_KEYS, key))
            return false;
        if (key == 's' && !saves && question_rule(question, SCOPE_HOST)) {
            saves = true;
            fputs("save ", stdout);
        } else if (key) {
            choice = choice_in(question, (struct slice){(char[]){'s', key} + !saves, 1U + saves});
        }
    }
    putchar('\n');
    fflush(stdout);
    if (question_answer(list->state, question, choice))
        return true;
    await_key(reader);
    return false;
}

static bool has_question(const char *state, const char *from)
{
    CLEANUP(question_list_free) struct question_list list = {state, from, .has_denied = true};

    question_list_fill(&list, 0);
    return list.open.count > 0;
}

void prompt_by_keys(const char *state, const char *from)
{
    struct sequence_reader reader = {0};
    struct termios before, modes;

    tcgetattr(STDIN_FILENO, &before);
    modes = before;
    cfmakeraw(&modes);
    modes.c_cflag = before.c_cflag;
    modes.c_oflag |= OPOST | ONLCR;
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    for (bool stays = true; stays && has_question(state, from);) {
        CLEANUP(question_list_free) struct question_list list = {state, from, .has_denied = true};

        drop_input(&reader);
        question_list_fill(&list, 0);
        stays = list.open.count && prompt_for_key(&list, &reader);
    }
    tcsetattr(STDIN_FILENO, TCSANOW, &before);
}
