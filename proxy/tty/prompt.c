#include "tty/prompt.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/print.h"
#include "tty/keys.h"

static bool end_redraw(void *owner, UNUSED struct error *error)
{
    const struct prompt *prompt = owner;

    console_resize(prompt->console);
    return true;
}

/* Many programs ignore a SIGWINCH that leaves their size as it was. */
static void begin_redraw(struct prompt *prompt)
{
    struct winsize size;

    if (ioctl(prompt->console->inner, TIOCGWINSZ, &size) != 0 || size.ws_col < 2)
        return;
    size.ws_col--;
    ioctl(prompt->console->inner, TIOCSWINSZ, &size);
    poll_timer_start(&prompt->redraw, REDRAW_MS);
}

static void give_back(struct prompt *prompt)
{
    struct console *console = prompt->console;

    console_take_back(console);
    if (console->shown.alternate_screen || prompt->needs_redraw)
        begin_redraw(prompt);
    prompt->is_shown = prompt->needs_redraw = false;
}

static void show(void *owner)
{
    struct prompt *prompt = owner;
    struct console *console = prompt->console;
    const struct spawn program = {.path = prompt->command.items[0],
                                  .arguments = prompt->command.items,
                                  .environment = environ,
                                  .folder = ".",
                                  .shares_group = true};
    struct error error;

    console_lend(console);
    prompt->is_shown =
        spawn_start(&program, (int[]){console->keyboard, console->screen, console->screen},
                    &prompt->child, &error);
    if (prompt->is_shown)
        return;
    give_back(prompt);
    print_line(PRINT_ERROR, "%s; in another terminal, run: keymoat approve", error.text);
}

static bool is_piped(int fd)
{
    struct stat info;

    return fstat(fd, &info) == 0 && (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode));
}

/* What the workload writes to a pipe may reach the terminal at any time. It could then draw another
 * question over the real one, or have the terminal answer. */
static bool can_be_shown(const struct prompt *prompt)
{
    return prompt->console->has_keyboard && !is_piped(STDOUT_FILENO) && !is_piped(STDERR_FILENO);
}

static bool is_wanted(const void *owner)
{
    const struct prompt *prompt = owner;

    return *prompt->open_questions > 0 && can_be_shown(prompt);
}

void prompt_open(struct prompt *prompt, struct console *console, struct poll_loop *loop,
                 struct strings command, const size_t *open_questions)
{
    *prompt = (struct prompt){.console = console,
                              .command = command,
                              .open_questions = open_questions,
                              .redraw = {.expired = end_redraw, .owner = prompt}};
    console->escape = (struct console_escape){is_wanted, show, .owner = prompt};
    poll_loop_add_timer(loop, &prompt->redraw);
}

/* OSC 9 is a desktop notification in most terminals that have one. tmux passes it on only when it
 * is wrapped, and marks the window for the bell. */
static void ring(struct console *console, const char *text)
{
    AUTO_BUF struct buf out = {0};
    bool is_in_tmux = getenv("TMUX") != NULL;

    buf_add(&out, is_in_tmux ? S("\033Ptmux;\033\033]9;keymoat: ") : S("\033]9;keymoat: "));
    escape_printable(&out, slice_of(text));
    buf_add(&out, is_in_tmux ? S("\a\033\\\a") : S("\a\a"));
    console_insert(console, buf_slice(&out));
}

/* A line would spoil the screen of a program that draws it, which is worth it only if a request
 * waits. Such a program is told of a denial, and can say so itself. */
void prompt_notify(struct prompt *prompt, const char *notice, bool is_urgent)
{
    struct console *console = prompt->console;
    AUTO_FREE char *text =
        mem_format("%s; to answer, %s", notice,
                   can_be_shown(prompt) ? "press " ESCAPE_KEY_NAME
                                        : "in another terminal, run: keymoat approve");
    bool draws = console_is_drawn_on(console);

    if (prompt->is_shown || !print_is_shown(PRINT_NOTICE))
        return;
    ring(console, text);
    if (draws && !is_urgent)
        return;
    print_line(PRINT_NOTICE, "%s", text);
    prompt->needs_redraw |= draws;
}

void prompt_reap(struct prompt *prompt)
{
    if (prompt->is_shown && spawn_has_exited(&prompt->child))
        prompt_dismiss(prompt);
}

void prompt_dismiss(struct prompt *prompt)
{
    if (!prompt->is_shown)
        return;
    kill(prompt->child.pid, SIGKILL);
    (void)!spawn_wait(&prompt->child);
    give_back(prompt);
}

void prompt_close(struct prompt *prompt)
{
    prompt_dismiss(prompt);
    strings_free(&prompt->command);
}
