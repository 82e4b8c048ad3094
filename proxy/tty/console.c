#include "tty/console.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/print.h"
#include "tty/keys.h"

#define ENTER_ALTERNATE_SCREEN "\033[?1049h\033[H\033[2J"
#define LEAVE_ALTERNATE_SCREEN "\033[?1049l"

/* Job control applies only to our controlling terminal, so any other counts as foreground. */
static bool is_in_foreground(const struct console *console)
{
    pid_t group = tcgetpgrp(console->keyboard);

    return group == getpgrp() || (group < 0 && errno == ENOTTY);
}

/* O_NONBLOCK on the descriptor that we inherited would change it for the shell too. */
static int reopen_terminal(int fd)
{
    int fresh = tcgetsid(fd) == getsid(0) ? open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;

    return fresh >= 0 ? fresh : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static bool same_modes(const struct termios *a, const struct termios *b)
{
    return a->c_iflag == b->c_iflag && a->c_oflag == b->c_oflag && a->c_lflag == b->c_lflag;
}

static bool inner_is_untouched(const struct console *console)
{
    struct termios now;

    return tcgetattr(console->inner, &now) != 0 || same_modes(&now, &console->initial);
}

static void set_inner(struct console *console, const struct termios *modes)
{
    tcsetattr(console->inner, TCSANOW, modes);
    tcgetattr(console->inner, &console->initial);
}

/* Read the lines already typed before switching to raw mode, which would turn a waiting Ctrl-D into
 * a NUL. */
static void take_typed_ahead(struct console *console)
{
    struct pollfd keyboard = {.fd = console->keyboard, .events = POLLIN};

    while (console->user_modes.c_lflag & ICANON &&
           buf_len(&console->input.held) < TERMINAL_READ_SIZE && poll(&keyboard, 1, 0) == 1 &&
           keyboard.revents == POLLIN) {
        char line[TERMINAL_READ_SIZE + 1];
        ssize_t count = read(keyboard.fd, line, TERMINAL_READ_SIZE);

        if (count < 0)
            return;
        if (count == 0 || line[count - 1] != '\n')
            line[count++] = (char)console->user_modes.c_cc[VEOF];
        tty_copy_add(&console->input, (struct slice){line, (size_t)count});
    }
}

static void make_raw(const struct console *console)
{
    struct termios raw = console->user_modes;

    cfmakeraw(&raw);
    raw.c_cflag = console->user_modes.c_cflag; /* a serial line keeps its framing */
    tcsetattr(console->keyboard, TCSANOW, &raw);
}

static void set_has_keyboard(struct console *console, bool has)
{
    console->has_keyboard = has;
    console->input.paused = !has;
    console->input.ended = false;
    console->output.drops_cr = !has;
    sandbox_set_foreground(console->sandbox, has);
    tty_copy_pump(&console->input);
}

void console_resize(const struct console *console)
{
    struct winsize size;

    if (ioctl(console->screen, TIOCGWINSZ, &size) == 0)
        ioctl(console->inner, TIOCSWINSZ, &size);
}

static void undo_changes(struct console *console)
{
    AUTO_BUF struct buf undo = {0};
    struct winsize size = {0};

    ioctl(console->screen, TIOCGWINSZ, &size);
    terminal_state_undo(&console->shown, size.ws_row, &undo);
    tty_copy_send_first(&console->output, buf_slice(&undo));
    if (buf_len(&undo) && !console->workload_view) {
        console->workload_view = NEW(struct terminal_state);
        *console->workload_view = console->shown;
    }
    console->shown = (struct terminal_state){0};
}

static void redo_changes(struct console *console)
{
    AUTO_BUF struct buf redo = {0};

    undo_changes(console); /* those made from the background */
    terminal_state_redo(console->workload_view, &redo);
    tty_copy_send_first(&console->output, buf_slice(&redo));
    console->shown = *console->workload_view;
    free(STEAL(console->workload_view));

    /* The alternate screen is blank now. SIGWINCH makes a program draw it again. */
    if (console->shown.alternate_screen)
        sandbox_signal_job(console->sandbox, SIGWINCH);
}

void console_sync(struct console *console)
{
    if (console->is_lent)
        return;
    if (console->inner >= 0 && console->workload_view && is_in_foreground(console))
        redo_changes(console);

    bool should_have = console->inner >= 0 && console->wants_keyboard && is_in_foreground(console);

    if (should_have == console->has_keyboard)
        return;
    if (should_have) {
        if (tcgetattr(console->keyboard, &console->user_modes) != 0)
            return;
        if (console->user_modes.c_lflag & ICANON && inner_is_untouched(console))
            set_inner(console, &console->user_modes);
        take_typed_ahead(console);
        make_raw(console);
        console_resize(console);
    }
    set_has_keyboard(console, should_have);
}

void console_resume(struct console *console)
{
    if (console->has_keyboard && is_in_foreground(console) && !console->is_lent)
        make_raw(console);
    console_resize(console);
    console_sync(console);
}

/* A program that polls for input is never stopped for it. So a line that was typed in the ordinary
 * way, and that nobody else in the pipeline has read, is taken to be for the workload. */
static bool line_is_waiting(const struct console *console)
{
    struct termios modes;
    int count;

    return isatty(STDIN_FILENO) && is_in_foreground(console) &&
           tcgetattr(console->keyboard, &modes) == 0 && modes.c_lflag & ICANON &&
           modes.c_lflag & ECHO && ioctl(console->keyboard, FIONREAD, &count) == 0 && count > 0;
}

void console_check(struct console *console)
{
    if (console->inner < 0 || console->output.is_finishing)
        return;
    if (!inner_is_untouched(console) || line_is_waiting(console))
        console->wants_keyboard = true;
    console_sync(console);
}

void console_release(struct console *console)
{
    if (console->inner >= 0) {
        tty_copy_flush(&console->output);
        undo_changes(console);
    }
    if (!console->has_keyboard)
        return;
    if (is_in_foreground(console))
        tcsetattr(console->keyboard, TCSANOW, &console->user_modes);
    set_has_keyboard(console, false);
}

void console_lend(struct console *console)
{
    undo_changes(console);
    tty_copy_send_first(&console->output, S(ENTER_ALTERNATE_SCREEN));
    console->is_lent = true;
    console->input.source.fd = console->output.source.fd = console->output.sink.fd = -1;
}

/* What was typed for the other program, and not read by it, is not the workload's either. */
void console_take_back(struct console *console)
{
    console->is_lent = false;
    console->input.source.fd = console->keyboard;
    console->output.source.fd = console->inner;
    console->output.sink.fd = console->screen;
    tty_copy_send_first(&console->output, S(LEAVE_ALTERNATE_SCREEN));
    tcflush(console->keyboard, TCIFLUSH);
    console_resume(console);
}

static void send_inserted(struct console *console)
{
    if (sequence_is_unfinished(&console->shown.reader) || console->is_lent)
        return;
    tty_copy_send_first(&console->output, buf_slice(&console->inserted));
    buf_clear(&console->inserted);
}

void console_insert(struct console *console, struct slice sequence)
{
    if (console->inner < 0)
        return;
    buf_clear(&console->inserted);
    buf_add(&console->inserted, sequence);
    send_inserted(console);
}

bool console_is_drawn_on(const struct console *console)
{
    struct termios modes;

    return console->shown.alternate_screen ||
           (tcgetattr(console->inner, &modes) == 0 && !(modes.c_lflag & ICANON));
}

void console_hang_up(struct console *console)
{
    console_release(console);
    fd_close(&console->inner);
    console->input.source.fd = console->input.sink.fd = -1;
    console->output.source.fd = console->output.sink.fd = -1;
}

static bool on_input(void *owner, UNUSED struct error *error)
{
    struct console *console = owner;

    tty_copy_pump(&console->input);
    if (console->input.ended)
        console_sync(console); /* reading from the background fails too */
    if (console->input.ended)
        console_hang_up(console);
    else if (console->escape.is_pending)
        console->escape.pressed(console->escape.owner);
    console->escape.is_pending = false;
    return true;
}

static bool on_output(void *owner, UNUSED struct error *error)
{
    struct console *console = owner;

    tty_copy_pump(&console->output);
    send_inserted(console);
    if (console->output.broken)
        console_hang_up(console);
    return true;
}

static void filter_input(void *owner, struct slice bytes, struct buf *out)
{
    struct console *console = owner;
    struct console_escape *escape = &console->escape;

    if (escape->is_wanted && escape->is_wanted(escape->owner)) {
        size_t before = keys_find_escape(bytes);

        escape->is_pending = before < bytes.len;
        bytes.len = before;
    }
    console->filter.blocked_read |= clipboard_empty_answers(&console->answer, bytes, out);
}

static void filter_output(void *owner, struct slice bytes, struct buf *out)
{
    struct console *console = owner;

    output_filter_pass(&console->filter, bytes, out);
}

static void on_shown(void *owner, struct slice bytes)
{
    struct console *console = owner;

    terminal_state_follow(&console->shown, bytes);
    if (console->workload_view)
        terminal_state_follow(console->workload_view, bytes);
}

/* Whether the terminal may be GNU screen. Over ssh only TERM shows that, and tmux may set the same
 * TERM. */
static bool may_be_in_screen(void)
{
    return getenv("STY") ||
           (slice_starts(slice_of(getenv("TERM")), S("screen")) && !getenv("TMUX"));
}

static void start_copying(struct console *console, struct poll_loop *loop)
{
    console->input = (struct tty_copy){.source = {console->keyboard, 0, on_input, console},
                                       .sink = {console->inner, 0, on_input, console},
                                       .filter = filter_input,
                                       .paused = true};
    console->output = (struct tty_copy){.source = {console->inner, POLLIN, on_output, console},
                                        .sink = {console->screen, 0, on_output, console},
                                        .filter = filter_output,
                                        .on_sent = on_shown,
                                        .drops_cr = true};
    poll_loop_add(loop, &console->input.source);
    poll_loop_add(loop, &console->input.sink);
    poll_loop_add(loop, &console->output.source);
    poll_loop_add(loop, &console->output.sink);
}

/* Give the private terminal the user's modes, unless a shell's line editor or a pager may have
 * changed them. */
static void copy_modes(struct console *console)
{
    struct termios modes;

    if (!is_in_foreground(console) || tcgetattr(console->keyboard, &modes) != 0 ||
        !(console->wants_keyboard || modes.c_lflag & ICANON))
        tcgetattr(console->inner, &modes);
    set_inner(console, &modes);
}

bool console_open(struct console *console, struct sandbox *sandbox, struct poll_loop *loop,
                  bool may_write_clipboard, struct error *error)
{
    *console = CONSOLE_CLOSED;
    console->sandbox = sandbox;
    console->inner = sandbox_take_terminal(sandbox);
    console->wants_keyboard = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    if (console->inner < 0)
        return true;

    int screen = isatty(STDOUT_FILENO)   ? STDOUT_FILENO
                 : isatty(STDERR_FILENO) ? STDERR_FILENO
                                         : STDIN_FILENO;

    console->screen = reopen_terminal(screen);
    console->keyboard = reopen_terminal(isatty(STDIN_FILENO) ? STDIN_FILENO : screen);
    if (console->screen < 0 || console->keyboard < 0)
        return error_errno(error, "cannot open the terminal");
    print_use_crlf(isatty(STDERR_FILENO));
    console->filter.allows_writes = may_write_clipboard;
    console->filter.is_for_screen = may_be_in_screen();
    start_copying(console, loop);
    copy_modes(console);
    console_resize(console);
    console_sync(console);
    return true;
}

void console_finish(struct console *console)
{
    if (console->inner < 0)
        return;
    console->input.source.fd = console->input.sink.fd = -1;
    console->output.is_finishing = true;
    tty_copy_pump(&console->output);
}

bool console_is_done(const struct console *console)
{
    return console->inner < 0 || tty_copy_is_done(&console->output);
}

void console_close(struct console *console)
{
    console_hang_up(console);
    print_use_crlf(false);
    fd_close(&console->keyboard);
    fd_close(&console->screen);
    buf_free(&console->input.held);
    buf_free(&console->output.held);
    buf_free(&console->inserted);
    free(STEAL(console->workload_view));
    if (console->filter.blocked_write)
        print_line(PRINT_NOTICE,
                   "the command was kept from writing to the clipboard; --clipboard lets it");
    if (console->filter.blocked_read)
        print_line(PRINT_NOTICE,
                   "the command was kept from reading the clipboard; paste what it needs");
}
