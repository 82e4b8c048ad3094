/* The program by which git inside has keymoat's SSH agent sign. It is keymoat's own under another
 * name, and takes the arguments of `ssh-keygen -Y sign`. */
#pragma once

#include <stdbool.h>

/* Inside the sandbox. */
#define SIGNING_FOLDER   "/run/signing"
#define GIT_SIGN_PROGRAM SIGNING_FOLDER "/git-sign"
#define AGENT_SOCKET     SIGNING_FOLDER "/agent"

bool git_sign_is_wanted(int argc, char **argv);

/* Returns the exit status. */
int git_sign_main(int argc, char **argv);
