/* What the supervisor tells a worker. Each order is a message (message.h). Once it is in force, the
 * worker acknowledges it by sending back its type as one byte, and only then is the next one sent.
 * A worker that cannot carry out an order exits.
 *
 * A new worker is sent an ORDER_PUT for every tenant, and then ORDER_START. A reload uses the same
 * orders. */
#pragma once

enum order_type {
    /* These start with a number: 1 if the order is a reload, which the worker records. */
    ORDER_PUT = 'p',         /* the name that clients give, a generation, and a packed tenant */
    ORDER_TOKENS = 't',      /* see auth/client_auth.h */
    ORDER_ADMIT = 'j',       /* see auth/admit.h */
    ORDER_CERTIFICATE = 'c', /* see auth/gateway_cert.h */

    /* 1 unless an earlier worker had it, 1 if it is for one request, and the text of an --allow. */
    ORDER_ALLOW = 'a',

    ORDER_DROP = 'x',  /* the name of a tenant that has been removed */
    ORDER_START = 's', /* open these frontends: see worker/setup.h */
    ORDER_PORT = 'f',  /* after that, serve this forwarded port too */

    /* Stop once nothing is under way. It has a later stage than the last such order, and the
     * patience that worker/drain.h describes. */
    ORDER_DRAIN = 'd',
};

/* How far a server has come in stopping. Each stage closes the frontends that last until it. */
enum stage {
    STAGE_SERVING,
    STAGE_DRAINING, /* clients are asked to go elsewhere */
    STAGE_CLOSED,   /* the proxy port takes no new connection */
    STAGE_REPLACED, /* another server answers at the admin address too */
};
