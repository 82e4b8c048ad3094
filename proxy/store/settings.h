/* Where budgets and revocations are shared: --store, and the options that go with it. */
#pragma once

#include "dns/search.h"
#include "net/listen.h"
#include "net/route_files.h"

#define STORE_VARIABLE "KEYMOAT_STORE"

struct store_options {
    const char *url, *password_file, *ca_file;
};

/* Zeroed, there is no store. */
struct store_settings {
    char *name;                   /* the URL with no user or password, for messages */
    struct endpoint endpoint;     /* https if it speaks TLS, and otherwise tcp */
    struct listen_address socket; /* its `size` is 0 unless the store is at a Unix socket */
    struct search_list search;    /* this machine's domains, under which the host may be */
    struct buf user, password;
    unsigned database;
    struct route route;
    struct route_files ca_files;
};

/* Fill zeroed settings from one of these. Pure. The error quotes no part of the text.
 *
 *     redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]
 *     unix://[[USER]:PASSWORD@]/PATH[?db=DATABASE] */
MUST_USE bool store_url_parse(struct slice text, struct store_settings *settings,
                              struct error *error);

/* The same from the options, or else the variable. With neither, they stay zeroed. */
MUST_USE bool store_settings_read(struct store_settings *settings,
                                  const struct store_options *options, struct error *error);

/* A non-blocking connection to the store's Unix socket, or -1 with errno set. */
MUST_USE int store_settings_connect(const struct store_settings *settings);

void store_settings_pack(struct buf *out, const struct store_settings *settings);
void store_settings_unpack(struct unpacker *in, struct store_settings *settings);
void store_settings_free(struct store_settings *settings);
