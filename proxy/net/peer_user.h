/* Which user is at the other end of a TCP connection on loopback, by sock_diag(7). */
#pragma once

#include "base/error.h"

/* Whether an id that equals this process's can only mean this user. */
MUST_USE bool peer_user_check_id(struct error *error);

/* A socket to ask with, once it has been seen to work on `listener`; or -1. */
MUST_USE int peer_user_open(int listener, struct error *error);

/* Whether the other end of `connection` is open, and belongs to this process's user. */
MUST_USE bool peer_user_is_own(int diag, int connection);
