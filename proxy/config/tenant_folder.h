/* The files of --policy-dir. Each NAME.yaml is the tenant NAME. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/mem.h"

/* A folder's entries, as the kernel gives them. Zeroed, it can be freed. */
struct folder_listing {
    char *entries; /* TENANT_LISTING_MAX bytes */
    size_t len;
    int failure; /* errno, or 0 */
};

void folder_listing_open(struct folder_listing *listing);
void folder_listing_close(struct folder_listing *listing);

/* It allocates nothing, so one thread can call it while another forks. */
void folder_listing_read(struct folder_listing *listing, const char *folder);

/* Zeroed, it is empty. */
struct tenant_files {
    struct strings names;    /* sorted */
    struct strings misnamed; /* the files that look as if they were meant to be tenants; sorted */
};

/* False if the folder could not be read, or has too many. */
MUST_USE bool tenant_files_parse(struct tenant_files *files, const struct folder_listing *listing,
                                 const char *folder, struct error *error);

/* Warn of the misnamed files that are not among `known`, which is sorted. */
void tenant_files_warn(const struct tenant_files *files, const struct strings *known,
                       const char *folder);
void tenant_files_free(struct tenant_files *files);

/* For free(). */
MUST_USE char *tenant_file_path(const char *folder, const char *name);
