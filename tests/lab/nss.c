/* An NSS module that stands in for mDNS and the like: it knows .local and .lab. */
#include <arpa/inet.h>
#include <netdb.h>
#include <nss.h>
#include <string.h>

NSS_DECLARE_MODULE_FUNCTIONS(lab)

enum nss_status _nss_lab_gethostbyname4_r(const char *name, struct gaih_addrtuple **found,
                                          char *room, size_t size, int *error, int *host_error,
                                          int32_t *ttl)
{
    static struct gaih_addrtuple origin = {.family = AF_INET};
    const char *domain = strrchr(name, '.');

    (void)room, (void)size, (void)error, (void)ttl;
    if (!domain || (strcmp(domain, ".local") != 0 && strcmp(domain, ".lab") != 0)) {
        *host_error = HOST_NOT_FOUND;
        return NSS_STATUS_NOTFOUND;
    }
    inet_pton(AF_INET, "192.0.2.10", origin.addr);
    *found = &origin;
    return NSS_STATUS_SUCCESS;
}
