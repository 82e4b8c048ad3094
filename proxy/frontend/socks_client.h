/* A SOCKS5 client at the proxy port, from its greeting until it has named a target. */
#pragma once

#include "auth/client_info.h"
#include "base/failure.h"
#include "net/stream.h"

/* Zeroed, it awaits the greeting. */
struct socks_client {
    enum {
        SOCKS_AT_GREETING,
        SOCKS_AT_LOGIN,
        SOCKS_AT_REQUEST
    } step;
    const char *objection; /* if set, the greeting is refused, so that no token is sent */
    struct client_info caller;
    struct failure failure; /* after SOCKS_REFUSED */
};

enum socks_progress {
    SOCKS_NEEDS_INPUT,
    SOCKS_WAITS,      /* its token cannot be judged yet; call again when it may be */
    SOCKS_REFUSED,    /* the client has been told, as far as SOCKS5 can tell it */
    SOCKS_HAS_TARGET, /* it is in `caller`, and socks_client_answer() is to follow */
};

/* As client_auth_identify(), but with all that the proxy port asks of a caller. It may also
 * return socks_must_wait. */
typedef const char *socks_identify(void *owner, struct slice credentials,
                                   struct client_info *caller);
extern const char socks_must_wait[];

/* Take the messages that have come, and answer them. */
MUST_USE enum socks_progress socks_client_advance(struct socks_client *client,
                                                  struct stream *stream, socks_identify *identify,
                                                  void *owner);

void socks_client_answer(struct stream *stream, bool is_admitted);
