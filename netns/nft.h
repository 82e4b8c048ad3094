/* Rules in nftables' own language, by running nft. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* As one transaction. */
MUST_USE bool nft_run(const char *rules, struct error *error);

/* Turn what a failed nft printed into a cause and a fix. Returns false. */
bool nft_explain(struct slice output, struct error *error);
