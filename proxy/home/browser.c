#include "home/browser.h"

#include <unistd.h>

#define BROWSER  SANDBOX_FOLDER "/browser"
#define XDG_OPEN "/usr/bin/xdg-open"

/* Programs start a browser with its output discarded, so it writes to the terminal too. */
#define SCRIPT(find_port)                                                 \
    "#!/bin/sh\n"                                                         \
    "link=$(printf %s \"$1\" | tr -cd '[:print:]')\n"                     \
    "port=" find_port "\n"                                                \
    "show() {\n"                                                          \
    "    printf '\\r\\nkeymoat: no browser opens from inside; open this " \
    "yourself if you want it:\\r\\n%s\\r\\n' \"$link\"\n"                 \
    "    [ -z \"$port\" ] ||\n"                                           \
    "        printf 'keymoat: for your browser to reach port %s, first "  \
    "run: keymoat publish %s\\r\\n' \"$port\" \"$port\"\n"                \
    "}\n"                                                                 \
    "show >&2\n"                                                          \
    "[ -t 2 ] || (show >/dev/tty) 2>/dev/null\n"                          \
    "exit 0\n"

/* A port on localhost may be the link's own, or in a login's encoded redirect_uri. */
#define FIND_PORT \
    "$(printf %s \"$link\" | sed -nE 's/.*(localhost|127\\.0\\.0\\.1)(:|%3[Aa])([0-9]+).*/\\3/p')"

void browser_add_to_plan(struct sandbox_plan *plan, bool names_port)
{
    struct slice script = names_port ? S(SCRIPT(FIND_PORT)) : S(SCRIPT(""));

    VEC_PUSH(plan->files, (struct sandbox_file){(char *)BROWSER, script});
    if (access(XDG_OPEN, X_OK) == 0)
        VEC_PUSH(plan->files, (struct sandbox_file){(char *)XDG_OPEN, script});
    strings_add(&plan->variables, "BROWSER=" BROWSER);
}
