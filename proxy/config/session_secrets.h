/* Checking the credentials that differ from one session to another. */
#pragma once

#include "policy/policy.h"

/* Above all, no value may make one's path that of another secret, or of another session's. It
 * looks at the machine, for the links in those paths. */
MUST_USE bool session_secrets_check(const struct policy *policy, struct error *error);
