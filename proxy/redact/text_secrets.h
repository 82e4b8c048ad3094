/* Finding secrets in prose and in programs, which a wrong guess would break. So unlike
 * settings_secrets.h this finds only what is unmistakable, or is given to a secret's name. Pure. */
#pragma once

#include "base/buf.h"
#include "redact/settings_secrets.h"

void text_find_secrets(struct slice text, struct spans *secrets);

/* Append the placeholder that has this number. */
void text_add_mask(struct buf *out, size_t number);

/* Append `text` with a placeholder for each secret. False if it had none. */
bool text_mask(struct buf *out, struct slice text);
