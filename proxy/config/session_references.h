/* Where `{session:KEY}` may stand in a policy. Anywhere else it is an error, so that it is never
 * taken for plain text. */
#pragma once

#include "config/loader.h"

/* These two come before what they examine is read. They note the keys in the bundle. */
MUST_USE bool references_note_in_document(struct loader *loader, const struct node *root);
MUST_USE bool references_note_in_options(struct loader *loader);

/* Once the rules are compiled: each key that is referred to must be declared. */
MUST_USE bool references_check_declared(struct loader *loader);
