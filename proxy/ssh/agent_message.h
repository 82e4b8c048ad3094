/* The messages of an SSH agent (draft-miller-ssh-agent), without the length before each. Pure.
 *
 * ssh-keygen sends an agent only a hash of what is signed, and gets no reason for a refusal. A
 * gpg.ssh.program needs the text itself, and a person needs the reason. So git inside uses an
 * extension, which has two strings: the key that git asks for, and the text. Its reply is
 * AGENT_SUCCESS with the armored signature, or AGENT_EXTENSION_FAILURE with the reason. */
#pragma once

#include "base/buf.h"

#define AGENT_GIT_EXTENSION  "git-sign@keymoat"
#define AGENT_BIND_EXTENSION "session-bind@openssh.com"

enum agent_message_type {
    AGENT_FAILURE = 5,
    AGENT_SUCCESS = 6,
    AGENT_REQUEST_IDENTITIES = 11,
    AGENT_IDENTITIES_ANSWER = 12,
    AGENT_SIGN_REQUEST = 13,
    AGENT_SIGN_RESPONSE = 14,
    AGENT_EXTENSION = 27,
    AGENT_EXTENSION_FAILURE = 28,
};

/* It borrows from the message. Zeroed, it is refused. */
struct agent_request {
    enum {
        AGENT_REFUSED,
        AGENT_LIST,
        AGENT_SIGN_GIT_HASH,
        AGENT_SIGN_GIT_TEXT,
        AGENT_BIND,
        AGENT_SIGN_LOGIN,
    } kind;
    struct slice key;    /* its bytes; but for a text, its line or the name of its file */
    struct slice data;   /* the hash or the text */
    const char *refusal; /* static text that says why */

    /* For a bind and a login. A login has a host key only if its method is host-bound. */
    struct slice session, host_key;
    struct slice signature; /* of a bind: the host's, over `session` */
    bool is_forwarded;      /* of a bind */
    struct slice user;      /* of a login */
};

struct agent_request agent_request_parse(struct slice message);

void agent_add_git_request(struct buf *out, struct slice key, struct slice text);

/* `keys` is a list of SSH strings. */
void agent_add_identities(struct buf *out, struct slice keys, struct slice comment);

/* A message that is a type and one string. */
void agent_add_reply(struct buf *out, enum agent_message_type type, struct slice string);
MUST_USE bool agent_take_reply(struct slice message, enum agent_message_type type,
                               struct slice *string);
