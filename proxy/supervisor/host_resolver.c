#include "supervisor/host_resolver.h"

#include <netdb.h>

#include "base/endpoint.h"
#include "base/pack.h"
#include "ipc/monitor_call.h"

void host_resolver_answer(int asker, struct slice name)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    AUTO_BUF struct buf answer = {0};
    struct addrinfo *found = NULL;
    struct hostname host;

    if (!hostname_parse(name, &host) || !monitor_call_exit_on_hang_up(asker))
        return;

    int status = getaddrinfo(host.text, NULL, &hints, &found);
    size_t count = 0;

    for (const struct addrinfo *each = found; each && count < DIAL_ADDRESSES_MAX;
         each = each->ai_next) {
        struct address address;

        if (address_from_socket(each->ai_addr, &address, NULL)) {
            PACK_VALUE(&answer, address);
            count++;
        }
    }
    if (found)
        freeaddrinfo(found);
    monitor_call_answer(asker, status == 0 || status == EAI_NONAME || status == EAI_NODATA,
                        buf_slice(&answer));
}
