#include "tty/ask_user.h"

#include <termios.h>
#include <unistd.h>

#include "base/ascii.h"
#include "base/escape.h"
#include "base/file.h"

bool can_ask_user(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO) &&
           tcgetpgrp(STDIN_FILENO) == getpgrp();
}

static bool pose(const char *question)
{
    AUTO_BUF struct buf text = {0};

    buf_add(&text, S("keymoat: "));
    escape_printable(&text, slice_of(question));
    buf_add_byte(&text, ' ');
    tcflush(STDIN_FILENO, TCIFLUSH);
    return fd_write_all(STDERR_FILENO, buf_slice(&text));
}

char ask_user(const char *question, const char *const *words)
{
    char line[64];
    ssize_t count = pose(question) ? read(STDIN_FILENO, line, sizeof(line)) : -1;

    if (count <= 0)
        return 'q';

    struct slice answer = slice_trim((struct slice){line, (size_t)count - 1});

    for (; *words; words++)
        if (answer.len && slice_starts_nocase(slice_of(*words), answer))
            return **words;
    return 'n';
}

static char read_key(const struct termios *modes)
{
    for (char key; read(STDIN_FILENO, &key, 1) == 1;) {
        if ((cc_t)key == modes->c_cc[VINTR] || (cc_t)key == modes->c_cc[VEOF])
            break;
        if (key == '\n' || key == '\r')
            return 'n';
        if (key && strchr("ynq", ascii_lower(key)))
            return ascii_lower(key);
    }
    return 'q';
}

/* Ctrl-C is read as a key, so that no signal leaves the terminal without its echo. */
char ask_user_key(const char *question)
{
    struct termios usual;

    if (tcgetattr(STDIN_FILENO, &usual) != 0)
        return 'q';

    struct termios keys = usual;

    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VTIME] = 0;

    char line[] = "q\n";

    if (tcsetattr(STDIN_FILENO, TCSANOW, &keys) == 0 && pose(question))
        line[0] = read_key(&usual);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    return fd_write_all(STDERR_FILENO, slice_of(line)) ? line[0] : 'q';
}
