/* Adding an --allow to a policy that is compiled already, as a live run does. What the policy
 * allowed stays allowed, and what a verdict has borrowed from it stays valid. Pure. */
#pragma once

#include "policy/policy.h"

/* `rule` is the text of an --allow. conflicts_check() says whether the result is sound. */
MUST_USE bool policy_widen(struct policy *policy, const char *rule, struct error *error);

/* The same rule as a host of its own, for policy_decide_with() and then pass_free(); or NULL. */
MUST_USE struct host *policy_make_pass(struct policy *policy, const char *rule,
                                       struct error *error);
void pass_free(struct host *pass);

/* In options.c. `*service` is the name of the service that the rule is for. */
MUST_USE bool options_parse_allow(struct slice text, struct slice *service, struct host *host,
                                  struct error *error);
