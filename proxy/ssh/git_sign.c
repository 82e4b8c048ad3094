#include "ssh/git_sign.h"

#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/mem.h"
#include "base/print.h"
#include "ssh/agent_message.h"
#include "ssh/agent_transport.h"

bool git_sign_is_wanted(int argc, char **argv)
{
    return argc > 0 && strcmp(argv[0], GIT_SIGN_PROGRAM) == 0;
}

/* A key's file that is out of view goes by its name. */
static bool make_request(struct buf *request, const char *key_file, const char *text_file,
                         struct error *error)
{
    AUTO_BUF struct buf key = {0}, text = {0};

    if (!file_read(key_file, SOURCE_MAX, &key, error))
        buf_add(&key, slice_of(key_file));
    if (!file_read(text_file, SIZE_MAX, &text, error))
        return false;
    agent_add_git_request(request, buf_slice(&key), buf_slice(&text));
    return buf_len(request) <= AGENT_MESSAGE_MAX ||
           error_set(error, "the text has more than " AGENT_MESSAGE_TEXT "; shorten the message");
}

static bool sign(const char *key_file, const char *text_file, struct error *error)
{
    AUTO_FREE char *signature_file = mem_format("%s.sig", text_file);
    AUTO_BUF struct buf request = {0}, reply = {0};
    struct slice answer;

    if (!make_request(&request, key_file, text_file, error))
        return false;
    if (!agent_call(AGENT_SOCKET, buf_slice(&request), 2 * SIGNING_WAIT_MS, -1, &reply))
        return error_errno(error, "no answer from " AGENT_SOCKET);
    if (agent_take_reply(buf_slice(&reply), AGENT_SUCCESS, &answer))
        return file_replace_unsynced(signature_file, answer, error);
    if (!agent_take_reply(buf_slice(&reply), AGENT_EXTENSION_FAILURE, &answer))
        answer = S("the agent refuses");
    return error_set(error, "%.*s", SLICE_ARG(answer));
}

int git_sign_main(int argc, char **argv)
{
    struct error error = {"only files are signed, and only in the namespace git"};
    const char *key_file = NULL;
    bool is_for_git = false;

    for (int option; (option = getopt(argc, argv, ":Y:n:f:U")) != -1;) {
        if (option == 'f')
            key_file = optarg;
        if (option == 'n')
            is_for_git = strcmp(optarg, "git") == 0;
    }
    if (is_for_git && key_file && optind == argc - 1 && sign(key_file, argv[optind], &error))
        return EXIT_SUCCESS;
    print_line(PRINT_ERROR, "cannot sign: %s", error.text);
    return EXIT_FAILURE;
}
