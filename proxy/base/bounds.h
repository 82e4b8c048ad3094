/* Every cap and every deadline. A name ends in its unit, unless that is bytes or a plain count. */
#pragma once

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* LIMITS, which a user or a peer can run into. Each has a row in docs/limits.md and a test at its
 * edge, as tests/e2e/test_bounds.py checks. A _TEXT spells the one above it, for static messages.
 */

/* Names */
#define HOSTNAME_MAX 253

/* HTTP */
#define HTTP_HEAD_MAX              (64 * KIB)
#define HTTP_HEAD_TEXT             "64 KiB"
#define HTTP_TARGET_MAX            (16 * KIB)
#define HTTP_TARGET_TEXT           "16 KiB"
#define HTTP_FIELDS_MAX            256
#define HTTP_CONNECTION_FIELDS_MAX 4
#define HTTP_METHOD_MAX            32
#define HTTP_NOTICE_MAX            KIB /* of a refusal in a header, which every client must accept */
#define HTTP_CHUNK_LINE_MAX        (4 * KIB)
#define HTTP_CHUNK_LINE_TEXT       "4 KiB"
#define HTTP_REPLAY_MAX            (32 * MIB) /* of a request body, kept in case it must be sent again */
#define HTTP_STALE_ACKED_MAX       MIB        /* of one that an HTTP/1.1 server has received */
#define HTTP_ATTEMPTS_MAX          8
#define BODY_BUFFER_MAX            (32 * MIB) /* of a request body that is read whole before it is sent */
#define BODY_BUFFER_TEXT           "32 MiB"
#define BODY_BUFFER_TOTAL_MAX      (128 * MIB)     /* of all such bodies in a worker */
#define BODY_UNCOUNTED_MAX         (128 * KIB)     /* of a body that takes no part of that total */
#define BODY_BUFFER_MS             (5 * 60 * 1000) /* for such a body to arrive */
#define BODY_ROOM_MS               (5 * 60 * 1000) /* for there to be room for it */
#define BODY_STALL_MS              5000 /* in which one that keeps another client waiting must move */
#define BODY_STALL_MIN             (64 * KIB) /* by this much */

/* HTTP/2 */
#define H2_STREAMS_MAX       128
#define H2_EXTRA_STREAMS_MAX 16384 /* in a worker, beside one for each client's connection */
#define H2_BLOCK_MAX         (4 * HTTP_HEAD_MAX) /* above this, a head ends its connection */
#define H2_RESETS_MAX        500 /* by the peer, beyond the number of heads that it has been sent */
#define H2_QUEUE_MAX         4096 /* frames, other than data, that the peer has yet to read */
#define H2_WINDOW            (256 * KIB)
#define H2_WINDOWS_MAX       (64 * MIB) /* that fast streams have beyond that, in a worker */

/* Connections */
#define STREAM_LINGER_MS        10000 /* of silence, while a closed stream discards what still arrives */
#define STREAM_LINGER_MAX_MS    60000 /* after this, new input no longer prolongs the lingering */
#define CLIENT_HELLO_MAX        (32 * KIB)
#define CLIENT_HELLO_TEXT       "32 KiB"
#define CLIENTS_MAX             20000
#define CLIENT_IDLE_MS          (30 * 60 * 1000)
#define CLIENT_UNLISTED_PORT_MS 250   /* for the first byte, where nothing could be allowed */
#define CLIENT_UNLISTED_AFAR_MS 1000  /* as the one above, for a gateway's client */
#define CLIENT_HALF_CLOSED_MS   2000  /* of silence, before a client that has shut down is gone */
#define DIAL_MS                 30000 /* for lookup, connection and handshake together */
#define DIAL_ADDRESSES_MAX      8
#define DIALS_PER_ORIGIN_MAX    64
#define POOL_IDLE_MAX           512
#define POOL_IDLE_MS            50000 /* under the minute after which load balancers usually hang up */
#define LINK_DEAD_MS            8000 /* with no sign of life, after a request on a reused connection */
#define CA_FILE_MAX             (16 * MIB)

/* PostgreSQL */
#define POSTGRES_MESSAGE_MAX                                            \
    (16 * KIB) /* of one message of a login, and of a server's greeting \
                */
#define POSTGRES_MESSAGE_TEXT "16 KiB"
#define POSTGRES_NAME_MAX     63    /* of a user or a database; a server cuts longer ones short */
#define POSTGRES_LOGIN_MS     60000 /* for the client's login, and again for keymoat's */
#define SCRAM_ITERATIONS_MAX  1000000

/* The resolver */
#define RESOLVER_FILE_MAX  (64 * MIB) /* /etc/hosts, as ad blockers fill it */
#define RESOLVER_TTL_MAX_S 300
#define RESOLVER_TRY_MS    1500 /* doubles with each try */
#define RESOLVER_TRIES     3

/* The gateway and its supervisor */
#define DENIALS_FILE_MAX        (64 * KIB) /* past this, the older half is dropped */
#define CALLER_NAME_MAX         64
#define CLIENT_NAME_MAX         255
#define SESSION_CREDENTIALS_MAX 16
#define SESSION_KEYS_MAX        16 /* with LABELS_COUNT_MAX, half of AUDIT_MEMBERS_MAX */
#define SESSION_VALUES_MAX      384
#define DRAIN_MS                (10 * 60 * 1000) /* by default: what models' SDKs allow an answer */
#define DRAIN_LISTEN_MS         5000 /* for balancers to learn that a gateway is stopping */
#define DRAIN_QUIET_MS          1000 /* with no client heard, before no more are expected */
#define LABELS_MAX              KIB
#define LABELS_COUNT_MAX        16
#define METRICS_TENANTS_MAX     1024
#define ADMIN_CLIENTS_MAX       16
#define ADMIN_REQUEST_MS        5000
#define DNS_TCP_IDLE_MS         10000
#define DNS_RECORDS_MAX         1000 /* `dns` records in one run's log */
#define COUNTERS_ENTRIES_MAX    64
#define COUNTERS_TEXT_MAX       1024
#define COUNTERS_SHOWN_MAX      10
#define WORKER_RESTARTS_MAX     5
#define WORKER_ORDER_MS         30000 /* to acknowledge an order, or be replaced */
#define LOAD_MS                 60000 /* for one tenant to reload */
#define LOAD_MS_TEXT            "60 s"
#define WORKER_HEALTHY_MS       (10 * 60 * 1000) /* of uptime, which resets the count of restarts */

/* The proxy port of a gateway, and its remote clients */
#define PROXY_PORT_REQUEST_MS          10000 /* from accept to the end of the first request's head */
#define PROXY_PORT_UNAUTHENTICATED_MAX 1024
#define PROXY_PORT_SHARE_MAX           1024                    /* by default */
#define PROXY_PORT_RECORDS_PER_MINUTE  120                     /* of connections that are refused */
#define TOKEN_TTL_MS                   (UINT64_C(3600) * 1000) /* by default */
#define REMOTE_ATTEMPT_MS              5000 /* for one replica to connect and answer */
#define REMOTE_ATTEMPTS_PER_URL        4
#define REMOTE_PATIENCE_MS             10000 /* for which a client goes on trying */
#define REVOKED_FILE_MAX               (16 * MIB)

/* Tokens */
#define TOKEN_MAX          (16 * KIB)
#define TOKEN_TEXT         "16 KiB"
#define TOKEN_KEYS_MAX     4
#define ADMIT_ENTRIES_MAX  1024
#define JWT_SKEW_S         60 /* by which an issuer's clock may be ahead */
#define JWT_KEYS_TRIED_MAX 4
#define JWT_CACHE_MAX      16384
#define JWK_RSA_BITS_MIN   2048
#define JWK_RSA_BITS_MAX   8192
#define JWKS_MAX           (96 * KIB)
#define JWKS_KEYS_MAX      100
#define JWKS_URLS_MAX      32
#define JWKS_FETCH_MS      20000
#define JWKS_WAIT_MS       3000  /* of a fetch, for which JWTs wait */
#define JWKS_RETRY_MS      10000 /* after a failure, and between fetches for unknown keys */
#define JWKS_REFRESH_MS    (5 * 60 * 1000)
#define JWKS_STALE_MS      (24 * 60 * 60 * 1000)
#define JWKS_STALE_MS_TEXT "24 h"

/* Lookups at a forge */
#define LOOKUP_REPLY_MAX (128 * KIB)

/* DNS */
#define DNS_PINS_MAX        4096  /* tcp:// names, which keep their addresses for good */
#define DNS_NAMES_MAX       16384 /* names that hold an address of the pool at once */
#define DNS_POOL_PREFIX_MIN 8
#define DNS_POOL_PREFIX_MAX 24

/* Policies */
#define SERVICES_PER_HOST_MAX    32
#define METHODS_PER_REQUEST_MAX  4
#define FORM_PART_HEAD_MAX       (8 * KIB)
#define POLICY_BYTES_MAX         (16 * MIB) /* all files together, with aliases written out */
#define POLICY_VALUES_MAX        500000     /* likewise */
#define POLICY_NESTING_MAX       16
#define POLICY_FILES_MAX         4096
#define POLICY_INCLUDES_MAX      16        /* levels of nesting */
#define PROJECT_POLICY_BYTES_MAX (1 * MIB) /* keymoat.yaml and its includes together */
#define PROJECT_POLICY_FILES_MAX 64
#define TENANTS_MAX              10000       /* in --policy-dir */
#define TENANT_BYTES_MAX         (256 * KIB) /* of each one's file, with aliases written out */
#define TENANT_VALUES_MAX        10000       /* likewise */
#define TENANT_SERVICES_MAX      256
#define TENANT_CREDENTIALS_MAX   64
#define TENANT_CONTENT_RULES_MAX 64
#define TENANT_CONTENT_WIDTH_MAX 1024    /* of their patterns (config/tenant_cost.h) */
#define TENANT_PATH_STEPS_MAX    8000000 /* to match one path */
#define HOSTS_PER_NAME_MAX       1024 /* entries that cover one name, under any scheme and port */
#define SERVICE_CREDENTIALS_MAX  32
#define SERVICE_NAME_MAX         128

/* Kubernetes manifests, of one `keymoat inject` together */
#define MANIFEST_BYTES_MAX      (16 * MIB) /* as they are, and with aliases written out */
#define MANIFEST_VALUES_MAX     1000000    /* likewise */
#define MANIFEST_NESTING_MAX    100
#define MANIFEST_CONTAINERS_MAX 4096

/* Other tools' settings, which package presets read */
#define SETTINGS_BYTES_MAX  MIB
#define SETTINGS_CHAIN_MAX  16 /* sources that replace one another */
#define SETTINGS_ANSWER_MAX (16 * KIB)
#define SETTINGS_ANSWER_MS  20000

/* Credentials */
#define SWAPS_PER_REQUEST_MAX 8
#define SOURCE_MAX            (64 * KIB) /* a key file, or a helper's output */
#define HELPER_MS             30000      /* unless the policy gives a `timeout` */
#define HELPER_MAX_MS         (5 * 60 * 1000)
#define FETCHES_MAX           64
#define LEASE_MAX_S           (366 * 86400.0)
#define SCRUB_UNHELD_MAX      4   /* or a quarter of the secret, if that is less */
#define SCRUB_WITHHELD_MAX    MIB /* a compressed reply of up to this length is searched whole */
#define SCRUB_RECORDS_MAX     16  /* for one reply */
#define LEAK_SECRET_MIN       16  /* a shorter one may be an ordinary word, and may leave */
#define LEAK_PAUSE_MS         500 /* or up to twice that: of silence, before a body's end is sent */
#define LEAK_HELD_MAX         MIB /* of a compressed body that expands to next to nothing */
#define LEAK_EXCESS_MAX       (64 * MIB) /* of zstd's output, beyond what as much gzip could give */
#define SECRET_MAX            (16 * KIB)
#define BASIC_CREDENTIALS_MAX (4 * KIB) /* as base64; a longer value is not looked into */
#define AUTH_SCHEME_MAX       20
#define BASIC_FILLER_MAX      3 /* a password that is too short to be a key */

/* Content rules */
#define CONTENT_BODY_USUAL     (32 * MIB)  /* unless a service has a `body_limit` */
#define CONTENT_BODY_MAX       (100 * MIB) /* the highest `body_limit` */
#define CONTENT_WINDOW_MAX     (8 * MIB)   /* of a zstd body, as in RFC 9659 */
#define CONTENT_WINDOW_TEXT    "8 MiB"
#define CONTENT_DEPTH_MAX      128 /* of JSON and GraphQL */
#define CONTENT_BATCH_MAX      256 /* requests in one body */
#define CONTENT_NAME_MAX       KIB /* a ref, a tool's name or a pattern */
#define CONTENT_NAME_TEXT      "1 KiB"
#define CONTENT_SUBJECT_MAX    (4 * KIB) /* past this, names are only counted */
#define JSON_VALUES_MAX        2000000   /* since rules visit each */
#define JSON_KEYS_MAX          65536     /* of an object and those around it */
#define CONTENT_DECODED_MAX    (8 * MIB) /* of a string with escapes, which a rule must copy */
#define CONTENT_DECODED_TEXT   "8 MiB"
#define GRAPHQL_SELECTIONS_MAX 65536 /* at the top level of operations and fragments */
#define FIELD_STEPS_MAX        24
#define SCAN_SECRET_MIN        8  /* a shorter one would be found by chance */
#define SCAN_WARNINGS_MAX      10 /* on the terminal; the log has all */

/* Budgets, revocations and the store */
#define BUDGET_ACCOUNTS_MAX 100000 /* of one tenant's at once; the state folder holds some more */
#define BUDGET_RENEWAL_MS   (UINT64_C(3600) * 1000) /* that a client's account outlasts its token */
#define BUDGET_IDLE_MS      (UINT64_C(400) * 86400 * 1000) /* that any other with no period is kept */
#define REVOCATIONS_MAX     100000
#define STORE_ANSWER_MS     2000
#define STORE_STALE_MS      5000 /* after this long with no news of revocations, nobody is admitted */

/* Approvals */
#define ASK_MS                   120000 /* unless --ask-timeout says otherwise */
#define APPROVALS_PER_CLIENT_MAX 16
#define APPROVED_MAX             4096 /* answers for the run that one tenant remembers */
#define APPROVER_MAX             256
#define ASK_CLIENT_PER_MINUTE    60 /* posts to --ask-url */
#define ASK_TENANT_PER_MINUTE    300
#define ASK_KEY_FILE_MAX         KIB
#define QUESTIONS_MAX            128

/* Servers that issue tokens */
#define CALL_MS             30000
#define CALL_REPLY_MAX      MIB /* GitHub describes each repository */
#define CALL_REPLY_TEXT     "1 MiB"
#define LOGIN_REQUEST_MAX   (16 * KIB)
#define LOGIN_REQUEST_TEXT  "16 KiB"
#define LOGIN_FIELDS_MAX    32
#define TOKEN_STORE_WAIT_MS (2 * CALL_MS)

/* Certificates. Their lifetimes are in days. */
#define AUTHORITY_DAYS   3650
#define LEAF_DAYS        30
#define CLOCK_SLACK_DAYS 1 /* how wrong a client's clock may be, in either direction */
#define TRUST_STORE_MAX  (16 * MIB)

/* The audit log */
#define AUDIT_READER_MS   5000            /* for a pipe's reader to appear, or to make room */
#define AUDIT_WAIT_MS     5000            /* of a request, for its record to be written */
#define AUDIT_QUEUE_MAX   (2 * MIB)       /* of records that wait behind a slow write */
#define AUDIT_TEXT_MAX    HTTP_TARGET_MAX /* of one value, before quoting */
#define AUDIT_LINE_MAX    MIB
#define AUDIT_MEMBERS_MAX 64
#define AUDIT_BACKLOG_MAX (16 * MIB) /* of records that wait for room */
#define PRINT_BACKLOG_MAX (64 * KIB) /* of messages that wait for standard error's reader */
#define AUDIT_SIZE_MIN    (4 * KIB)  /* of `rotate_size` and `keep_size` */
#define KEY_FILE_MAX      (4 * KIB)

/* Reading logs */
#define LOGS_HELD_MAX    65536      /* decisions that await their results */
#define LOGS_RUNS_MAX    1024       /* whose records may be interleaved */
#define LOGS_EARLY_MAX   (16 * MIB) /* of lines that await the line before them */
#define LOGS_CHANGES_MAX 10000      /* different ones that a replay lists */

/* Learning */
#define LEARN_DEPTH_MAX   64   /* segments of a path that are told apart */
#define LEARN_ROUTES_MAX  4096 /* pairs of a host and a method */
#define LEARN_BYTES_MAX   (256 * MIB)
#define LEARN_BACKUPS_MAX 1000

/* A gate and its server */
#define GATE_RESOLV_CONF_MAX (8 * KIB)

/* Published ports */
#define PORT_FORWARD_MAX 1024

/* keymoat score */
#define SCORE_RUN_S         120
#define SCORE_VARIABLES_MAX 256

/* The workload's files */
#define LINKS_PER_PATH_MAX    40 /* as in the kernel */
#define INTERPRETERS_MAX      4  /* a chain of #! lines, after the command */
#define GIT_FILE_MAX          MIB
#define GIT_INDEX_MAX         (256 * MIB)
#define GIT_ANSWER_S          5
#define SEARCH_IGNORED_LEVELS 3
#define SEARCH_GRANT_LEVELS   8
#define SEARCH_PROJECT_LEVELS 100
#define SECRET_FILE_MAX       MIB
#define HELD_FILE_MAX         (16 * MIB)
#define HELD_COPY_FILES_MAX   5000 /* in a folder of which the workload gets a private copy */
#define GIT_KEYS_CARRIED_MAX  64
#define WATCHED_FOLDERS_MAX   4096

/* Signing for git */
#define AGENT_MESSAGE_MAX  MIB
#define AGENT_MESSAGE_TEXT "1 MiB"

/* Snapshots */
#define SNAPSHOT_FILE_MAX (512 * MIB)
#define SNAPSHOT_SIZE_MAX (UINT64_C(4096) * MIB)
#define SNAPSHOT_RUNS_MAX 50
#define SNAPSHOT_DAYS_MAX 30

/* The sandbox */
#define SANDBOX_CONFIG_MAX     MIB  /* a file of the host's that is rewritten for the workload */
#define SANDBOX_GRACE_MS       3000 /* after a timeout, between SIGTERM and SIGKILL */
#define RESOURCE_DAYS_MAX      3650
#define RESOURCE_MEMORY_MIN    (8 * MIB)
#define RESOURCE_MEMORY_MAX    (UINT64_C(1) << 50)
#define RESOURCE_PIDS_MAX      4000000
#define RESOURCE_MILLICPUS_MIN 10
#define RESOURCE_CPUS_MAX      8192
#define RESOURCE_TMP_SIZE_MIN  MIB

/* The user's own files, for the private home */
#define USER_FILE_MAX     (4 * MIB)
#define USER_FILES_MAX    200000
#define USER_IMPORTS_MAX  5 /* in a chain */
#define USER_SETTINGS_MAX (64 * MIB)
#define SEED_CHANGES_MAX  (64 * KIB) /* a seeded file whose changes are to last */

/* Its limits, where the user sets none */
#define DEFAULT_PIDS           8192
#define DEFAULT_PIDS_PER_CPU   256                 /* if that comes to more */
#define DEFAULT_TMP_SIZE       (UINT64_C(1) << 32) /* at least a quarter of memory, at most half */
#define SCRATCH_BYTES_PER_FILE (8 * KIB)
#define SCRATCH_SPARE_FILES    1024

/* The terminal */
#define TERMINAL_COMMAND_MAX 512 /* of an OSC, before it is clear what it does */
#define TERMINAL_ESCAPES_MAX 16  /* in a row, as for four tmux servers inside one another */

/* TUNINGS: how often to look, how much to take at once, when to renew, what to guess, and guards
 * between keymoat's own processes. No input is refused, cut or given up on for exceeding one. */

/* HTTP/2 */
#define H2_WINDOW_GAIN       8 /* times what a stream passes on in a round trip */
#define H2_WINDOW_ACCOUNTS   256
#define H2_BYTES_PER_US      1024 /* no window is wider than this rate needs */
#define H2_ROUND_TRIP_MIN_US 2000
#define H2_CONNECTION_WINDOW (1024 * MIB)
#define H2_STREAM_OUTPUT_MAX (32 * KIB)

/* Connections */
#define STREAM_READ_SIZE       (128 * KIB)
#define STREAM_INPUT_MAX       HTTP_HEAD_MAX /* above this, reading stops */
#define STREAM_OUTPUT_MAX      (64 * KIB)    /* above this, whoever fills it is told to wait */
#define STREAM_BACKLOG_MAX     (1 * MIB)     /* of output, above which reading stops too */
#define CLIENT_ACCEPT_RETRY_MS 50
#define ACCEPTS_PER_TURN       64
#define SPARE_DESCRIPTORS      32 /* kept back from connections */
#define READY_DESCRIPTORS      16384
#define DIAL_STAGGER_MS        250 /* RFC 8305's Connection Attempt Delay */
#define OWN_ADDRESSES_FRESH_MS 1000
#define LINK_QUIET_MS          100 /* of silence, after which a probe goes ahead of a request */
#define LINK_CHECK_MS          250
#define LINK_DOUBT_MS          500 /* and two round trips, for a probe's answer; then others dial */
#define KEEPALIVE_PROBE_S      60
#define TLS_KEEPERS_MAX        64 /* streams that keep OpenSSL's buffers, of 34 KiB, while idle */
#define TICKETS_MAX            256 /* servers whose sessions can be resumed, for each choice of roots */
#define TICKET_MS              (10 * 60 * 1000) /* from the check of a certificate to the last resumption */

/* Work on bodies */
#define JOB_INLINE_MAX      (64 * KIB) /* of a body that is judged on the loop */
#define BUF_MAPPED_MIN      (4 * MIB) /* from which a buffer is a mapping of its own, in huge pages */
#define BODY_START_SIZE     (3 * MIB) /* the first buffer for the copy of a longer upload */
#define JOBS_MAX            8         /* threads at once */
#define JOBS_PER_TENANT_MAX 2
#define PACE_TURN_US        250  /* of one turn of the loop, for a tenant's costly work */
#define PACE_LONG_US        1000 /* of one turn, after which a tenant rests for as long again */
#define PACE_REST_MAX_US    20000
#define SCAN_WINDOW_SIZE    (256 * KIB) /* of a text whose escapes are decoded */

/* Sessions' secrets */
#define SESSION_SECRETS_MAX   16384 /* idle sessions whose secrets a worker keeps */
#define SESSION_IDLE_MS       (5 * 60 * 1000)
#define SESSION_SWEEP_MS      10000
#define SESSION_FILE_FRESH_MS 60000 /* while its folder is watched, and shows no change */
#define SESSION_WATCHES_MAX   4096
#define SESSION_READS_MAX     64 /* that the supervisor is asked for at once */

/* Lookups at a forge */
#define LOOKUP_CACHE_MAX 512
#define LOOKUP_FRESH_MS  (5 * 60 * 1000)

/* The resolver */
#define RESOLVER_CACHE_MAX   1024
#define RESOLVER_HOST_TTL_MS 5000 /* the host's resolver does not say how long an answer holds */

/* The gateway and its supervisor */
#define TENANT_SWEEP_MS      1000
#define DNS_QUERIES_PER_TURN 64
#define DNS_WAITING_MAX      64 /* UDP queries that wait for a lookup outside; more are dropped */
#define DNS_RELAYED_TTL_MS   60000 /* an SRV or TXT answer is kept for this long, */
#define DNS_RELAYED_RETRY_MS 5000  /* and a failure for this long */
#define DNS_READ_SIZE        (4 * KIB)
#define DRAIN_CHECK_MS       50
#define TAKEOVER_TRIES       40   /* each after DRAIN_CHECK_MS */
#define WORKER_IDLE_MS       1000 /* with no request ended, after which free memory is handed back */
#define TENANT_LISTING_MAX   (2 * MIB) /* twice what TENANTS_MAX of the longest names take */
#define RELOAD_CHECK_MS      250
#define LOAD_SLOW_MS         250 /* after which the tenants that wait go to another child */
#define LOADS_MAX            4   /* children that reload changed tenants at once */
#define MESSAGE_PIECE_MAX    (16 * KIB)
#define MONITOR_PENDING_MAX  128
#define FORK_SERVER_MS       10000
#define RELOAD_RETRY_MS      5000
#define AUDIT_BATCH_DELAY_MS 50 /* for a record that nothing is waiting on */
#define AUDIT_BATCH_RETRY_MS 1000
#define STANDBY_CHECK_MS     20   /* more checks would show in the 99th percentile of latency */
#define WORKER_PRINT_MS      1000 /* at its end, for room for its last messages */
#define WORKER_STOP_MS       10000

/* The proxy port of a gateway, and its remote clients */
#define PROXY_PROTOCOL_MAX         (4 * KIB) /* a header, with what balancers add to it */
#define PROXY_PORT_EXPIRY_CHECK_MS 1000
#define REMOTE_PAUSE_MS            250  /* between rounds of attempts, on average */
#define REMOTE_RENEWAL_WAIT_MS     2000 /* before a refused token is read again */
#define FORWARDER_CHECK_MS         100  /* whether the command, or the last connection, has ended */
#define NODE_TRIAL_MS              5000 /* for node to say whether it knows an option */
#define RETIRE_PARTS               10 /* of a token's remaining life; a connection is used for one */
#define RETIRE_QUIET_MS            500 /* of disuse, before a connection with an aging token is closed */
#define FORWARDER_NOTICE_MS        5000 /* between two lines about connections that fail */
#define SOCKET_TABLE_READS         3
#define REMOTE_SPREAD              840 /* divisible by each number of addresses up to 8 */

/* Policies */
#define RULES_UNINDEXED_MAX  16
#define METHODS_PER_RULE_MAX 64 /* more than there are known methods */

/* How far `keymoat init` looks, and how much it writes. */
#define SURVEY_DEPTH_MAX      4
#define SURVEY_FOLDERS_MAX    20000
#define SURVEY_LOCK_FILE_MAX  (64 * MIB)
#define SURVEY_SETTINGS_MAX   (1 * MIB)
#define DRAFT_SETTINGS_MAX    1000 /* of one dotenv file */
#define DRAFT_LINES_MAX       16   /* under one key */
#define DRAFT_NAME_MAX        80
#define DRAFT_SECRET_WORD_MIN 20

/* The start of a form is held, to be searched for `_method` before the server hears of it. */
#define FORM_HOLD_SIZE   (64 * KIB)
#define FORM_HOLD_MS     500
#define FORM_UNPACED_MAX (4 * KIB) /* a shorter one is not worth timing */

/* Credentials */
#define SECRET_FILE_FRESH_MS 500
#define SPAWN_CHECK_MS       5
#define MONITOR_CALL_MAX     (128 * KIB)
#define LEASE_WAIT_MS        (2 * HELPER_MAX_MS)
#define LEASE_RENEW_AHEAD_MS 300000 /* or a quarter of its life, if that is less */
#define LEASE_MARGIN_MS      10000 /* or a twentieth: the end of its life, in which it is not sent */
#define LEASE_RETRY_MS       250   /* doubles with each failure */
#define LEASE_RETRY_MAX_MS   8000
#define LEASE_TRUSTED_MS     30000 /* until when a 401 is not taken to mean that it has expired */

/* git's repositories, hooks and signatures */
#define GIT_ALTERNATES_LEVELS 6 /* as in git */
#define GIT_LOCK_WAIT_MS      1000
#define CHECKOUT_COPY_S       600
#define CHECKOUT_QUIET_FILES  5000 /* that are copied without a word */
#define CHECKOUT_IDLE_DAYS    30
#define GIT_HOOK_FOLDERS_MAX  64
#define GIT_HOOK_LINKS_MAX    2    /* in a row, each in the folder that the one before leads to */
#define AGENT_CLIENTS_MAX     4    /* at once; the others wait */
#define AGENT_REQUESTS_MAX    64   /* on one connection */
#define SSH_NUMBER_MAX        2049 /* bytes: 16384 bits and a sign, as in OpenSSH */
#define AGENT_IDLE_MS         10000
#define SIGNING_WAIT_MS       120000 /* a person may have to touch the key, or to unlock it */

/* The store */
#define STORE_POLL_MS       250 /* for revocations, and between attempts to connect */
#define STORE_CONNECT_MS    3000
#define STORE_FOLDER_MS     30000 /* the supervisor's disk may be slow */
#define STORE_REPLY_MAX     MIB
#define STORE_BATCH_SIZE    (64 * KIB)  /* of lines that are read or written back at a time */
#define STORE_CREDIT_MIN    (256 * KIB) /* of an upload, that is paid for ahead */
#define STORE_CREDIT_MAX    (16 * MIB)
#define STORE_CREDIT_MS     1000
#define STORE_DISK_JOBS_MAX 16384 /* that wait for the file `budgets` */
#define REVOCATIONS_PRUNED  512   /* that are looked at in one poll */
#define REVOCATION_FILE_MAX (128 * MIB)

/* Budgets and approvals */
#define BUDGET_SLOTS        60 /* to a period */
#define CONTROL_CLIENTS_MAX 16
#define CONTROL_WAIT_MS     2000 /* for a run that may be stopped */
#define QUESTION_CHECK_MS   100
#define OFFERS_MAX          32 /* of denials that a live run's owner can still allow */
#define OFFERS_PER_HOST_MAX 4
#define OFFER_MS            900000
#define PROMPT_TEXT_MAX     320 /* a method and the longest host; three such fit on 80 by 24 */
#define PROMPT_QUIET_MS     250 /* for which no input must come before a question is shown */

/* For which a terminal is a column short, to have it redrawn. Programs such as opencode let a size
 * settle for 100 ms before they look at it. */
#define REDRAW_MS 500

/* Servers that issue tokens */
#define CALL_SKEW_S            10 /* clocks that differ by less are taken to agree */
#define CALL_WORD_MAX          40 /* in an error; a longer word might be a token */
#define JWT_SIGNATURE_MIN      16
#define LOGIN_FRESH_MS         (5 * 60 * 1000) /* after which the stored login is looked at again */
#define LOGIN_PREFIX_WORDS_MAX 3
#define LOGIN_PREFIX_WORD_MAX  5
#define TOKEN_STORE_MAX        (4 * CALL_REPLY_MAX)
#define TOKEN_STORE_CHECK_MS   10

/* Certificates */
#define LEAF_CACHE_MAX 256 /* each takes 5 KiB, and a fifth of a handshake to make again */

/* The audit log */
#define AUDIT_CHECKPOINT_MS   500
#define AUDIT_READER_CHECK_MS 10
#define AUDIT_NAME_TRIES      1000                  /* against other processes that want the same */
#define AUDIT_LOCK_MS         (2 * AUDIT_READER_MS) /* for another process to finish its write */
#define AUDIT_SIGNER_LOCK_MS  50 /* for that lock, before a checkpoint is skipped */
#define AUDIT_BACKLOG_STEP    (16 * KIB)
#define AUDIT_PRUNE_MS        (10 * 60 * 1000)
#define PROGRESS_BYTES_MIN    (8 * MIB) /* less is read before a bar could be seen */

/* Reading logs */
#define LOGS_OPENING_MAX (8 * KIB) /* of a first record, for putting files in order */
#define LOGS_FOLLOW_MS   100
#define LOGS_LINGER_MS   1000 /* before --follow shows what has not ended */
#define LOGS_SETTLE_S    2    /* for a new file to get its first record */

/* Learning */
#define LEARN_READ_BREADTH  8  /* names in one place of a path, before they become a star */
#define LEARN_WRITE_BREADTH 32 /* likewise, for methods other than GET and HEAD */

/* A gate and its server */
#define GATE_RETRY_MS 100
#define GATE_CALL_MS  30000 /* the supervisor's disk may be slow */

/* Published ports */
#define PORT_FORWARD_RETRY_MS 5
#define REFUSED_PORTS_MAX     64 /* closed ports of localhost that one run explains */
#define REFUSALS_PER_TURN     256

/* keymoat score */
#define SCORE_STEP_S      10
#define SCORE_MESSAGE_MAX (16 * KIB)
#define SCORE_OUTPUT_MAX  (16 * MIB)

/* The terminal */
#define TERMINAL_READ_SIZE    (4 * KIB)
#define TERMINAL_FLUSH_ROUNDS 64 /* enough for all that the kernel can hold */
#define CONSOLE_CHECK_MS      500
#define TERMINAL_FLUSH_MS     1000
#define TERMINAL_RESTORE_MS   5000

/* The workload's files */
#define PACK_ALONE_MIN        MIB       /* a saved content of this size has a pack to itself */
#define FILE_TIMES_SETTLE_MS  20        /* until a second write is sure to change a file's times */
#define FILE_WORK_BYTES       (4 * KIB) /* what saving a file costs besides its bytes */
#define SNAPSHOT_NOTICE_BYTES (256 * MIB) /* of work, from which a snapshot is announced */
#define SNAPSHOT_PACK_S       120         /* for git to pack what no remote has */
#define ABANDONED_RUN_S       3600        /* until a run's folder with no record in it is removed */
#define PRELOAD_THREADS_MAX   7
#define PRELOAD_BATCH         512 /* files that a thread examines at a time */
#define OTHER_RUNS_SHOWN      5
#define REPORT_LINES_MAX      20
#define WATCH_DELAY_MS        20  /* a shorter run is spared the 20 ms that closing a watch takes */
#define WATCH_PERIOD_MS       500 /* between two looks at the files that are protected */
#define FILE_TIME_LAG_MS      10  /* a file's times lag the clock by up to one tick */
#define CLAIM_WINDOW_MS       1000 /* for a call of the workload's to make or open its file */
#define CLAIM_CHECK_MS        2    /* between two looks at whether such a call has returned */
#define CALL_STAMP_MS         1    /* how exactly the time of the latest call is known */
#define CLAIMS_MAX            16384
#define HARD_LINKS_QUIET_MAX  1000 /* copied at a start, before the user is told of the wait */
#define REFUSED_THREADS_MAX   64   /* the latest that could not change the rest of a checkout */
#define REFUSED_CALLS_MAX     256  /* paths for which a failed call is explained */

/* The sandbox */
#define SANDBOX_MESSAGE_MAX          (256 * MIB)
#define SANDBOX_INSIDE_SOCKETS_QUEUE (32 * KIB) /* of socket buffer: some twenty pairs */
#define SYSTEMD_ANSWER_MS            10000      /* for busctl, whose own timeout is shorter */
#define SYSTEMD_ANSWER_MAX           (4 * KIB)
#define SANDBOX_PROBE_MS             5000
#define CGROUP_LOCK_MS               200   /* for another run to finish making its own */
#define SANDBOX_BACKLOG              65535 /* the kernel lowers these two to its own limits */
#define SANDBOX_DNS_QUEUE            (4 * MIB)
