#include "home/browser.h"

#include <unistd.h>

#define BROWSER  SANDBOX_FOLDER "/browser"
#define XDG_OPEN "/usr/bin/xdg-open"

/* Programs start a browser with its output discarded, so it writes to the terminal too. A port on
 * localhost may be the link's own, or in a login's encoded redirect_uri. */
static const char script[] = "#!/bin/sh\n"
                             "link=$(printf %s \"$1\" | tr -cd '[:print:]')\n"
                             "port=$(printf %s \"$link\" | sed -nE "
                             "'s/.*(localhost|127\\.0\\.0\\.1)(:|%3[Aa])([0-9]+).*/\\3/p')\n"
                             "show() {\n"
                             "    printf '\\r\\nkeymoat: no browser opens from inside; open this "
                             "yourself if you want it:\\r\\n%s\\r\\n' \"$link\"\n"
                             "    [ -z \"$port\" ] ||\n"
                             "        printf 'keymoat: for your browser to reach port %s, first "
                             "run: keymoat publish %s\\r\\n' \"$port\" \"$port\"\n"
                             "}\n"
                             "show >&2\n"
                             "[ -t 2 ] || (show >/dev/tty) 2>/dev/null\n"
                             "exit 0\n";

void browser_add_to_plan(struct sandbox_plan *plan)
{
    VEC_PUSH(plan->files, (struct sandbox_file){(char *)BROWSER, slice_of(script)});
    if (access(XDG_OPEN, X_OK) == 0)
        VEC_PUSH(plan->files, (struct sandbox_file){(char *)XDG_OPEN, slice_of(script)});
    strings_add(&plan->variables, "BROWSER=" BROWSER);
}
