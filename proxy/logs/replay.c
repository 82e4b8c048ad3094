#include "logs/replay.h"

#include "audit/caller.h"
#include "audit/record.h"
#include "net/public_address.h"

static struct slice key_of(const struct rule *const *rule)
{
    return (struct slice){(const char *)rule, sizeof(*rule)};
}

static void add_rules(struct replay *replay, const struct rules *rules, struct rule_use use)
{
    FOR_EACH (rule, *rules) {
        use.rule = rule;
        VEC_PUSH(replay->rules, use);
    }
}

void replay_start(struct replay *replay, const struct policy *policy,
                  const struct session_values *given)
{
    *replay = (struct replay){.policy = policy, .given = given};
    FOR_EACH (each, policy->services) {
        const struct service *service = *each;

        add_rules(replay, &service->allow, (struct rule_use){.service = service, .list = "allow"});
        FOR_EACH (host, service->hosts)
            add_rules(replay, &host->allow,
                      (struct rule_use){.service = service, .host = host, .list = "allow"});
        add_rules(replay, &service->ask, (struct rule_use){.service = service, .list = "ask"});
        add_rules(replay, &service->deny, (struct rule_use){.service = service, .list = "deny"});
    }
    FOR_EACH (use, replay->rules)
        hash_table_add(&replay->rule_index, &use->link, key_of(&use->rule));
}

/* `request` is NULL for a tunnel. */
static void mark(struct replay *replay, const struct rules *rules, bool restricts,
                 const struct request_view *request)
{
    FOR_EACH (rule, *rules) {
        const struct rule *key = rule;
        const struct rules alone = {.items = rule, .count = 1};
        struct rule_use *use =
            CONTAINER_OF(hash_table_find(&replay->rule_index, key_of(&key)), struct rule_use, link);

        use->is_used |= !request || (restricts && rules_find_denying(&alone, request));
        for (size_t i = 0; !use->is_used && !restricts && i < request->method_count; i++)
            use->is_used = rules_find_allowing(&alone, request->methods[i].name, request);
    }
}

/* Every rule that matches is in use, and not only the one that a verdict names. `head` is NULL for
 * a tunnel. */
static void mark_rules(struct replay *replay, const struct endpoint *endpoint,
                       const struct http_head *head)
{
    struct host_search search = host_search_start(&replay->policy->index, &endpoint->host, false);
    struct request_view storage;
    const struct request_view *view = head ? &storage : NULL;

    if (view && request_view_init(&storage, head).reason != REASON_NONE)
        return;
    storage.session = &replay->session;
    for (const struct host *host; (host = host_search_next(&search));) {
        bool takes_it = head ? host->endpoint.scheme == endpoint->scheme
                             : scheme_is_tunnel(host->endpoint.scheme);

        if (!takes_it || host->endpoint.port != endpoint->port)
            continue;
        mark(replay, host->kind == HOST_SERVICE_RULES ? &host->service->allow : &host->allow, false,
             view);
        mark(replay, &host->service->ask, true, view);
        mark(replay, &host->service->deny, true, view);
    }
}

static enum ruling ruling_of(const struct verdict *verdict)
{
    return verdict->allow ? RULING_ALLOW : verdict->asks ? RULING_ASK : RULING_DENY;
}

static bool is_websocket(const struct entry *entry)
{
    return entry_number(entry, "status") == 101;
}

/* A body and a WebSocket both add POST to a read, and the record does not say which did. */
static bool adds_post(const struct entry *entry)
{
    return http_list_contains(entry_text(entry, "added_methods"), S("POST"));
}

static bool may_have_body(const struct entry *entry)
{
    struct slice method = entry_text(entry, "method");

    return !is_websocket(entry) &&
           (entry_number(entry, "bytes_up") || http_expects_body(method) || adds_post(entry) ||
            (entry->outcome != OUTCOME_ALLOWED && !method_is_read(method)));
}

static enum ruling recorded_ruling(const struct entry *entry)
{
    if (entry->was_asked || entry_reason(entry) == REASON_APPROVAL_REFUSED)
        return RULING_ASK;
    if (is_websocket(entry)) /* it was open, whatever became of its last message */
        return RULING_ALLOW;
    return entry->outcome == OUTCOME_DENIED || !entry_was_let_through(entry) ? RULING_DENY
                                                                             : RULING_ALLOW;
}

/* Whether it passed, or was stopped for something that its record holds. A reason that is not named
 * here rests on something else, such as a header, a body or the time. So does one that came after
 * the decision, and `denied_by_rule` with no rule, which is a banned method. */
static bool is_explained_by_record(const struct entry *entry)
{
    if (entry_was_let_through(entry))
        return entry->outcome == OUTCOME_ALLOWED ||
               (entry->outcome == OUTCOME_FAILED && entry_reason(entry) != REASON_NONE);
    switch (entry_reason(entry)) {
    case REASON_HOST_NOT_ALLOWED:
    case REASON_REQUEST_NOT_ALLOWED:
    case REASON_APPROVAL_REFUSED:
        return true;
    case REASON_DENIED_BY_RULE:
        return entry_has(entry, "rule");
    default:
        return false;
    }
}

static bool offers(const struct verdict *verdict, struct slice credential)
{
    FOR_EACH (service, verdict->allowing)
        FOR_EACH (each, (*service)->credentials)
            if (slice_equal(slice_of(each->name), credential))
                return true;
    return false;
}

static void note_change(struct replay *replay, const struct test_request *request, enum ruling was,
                        const struct dry_run *run, struct slice lost_credential)
{
    const struct verdict *verdict = &run->verdict;
    AUTO_BUF struct buf text = {0};

    test_request_add_text(&text, request);

    AUTO_FREE char *key =
        mem_format("%d %d %.*s %s %s", (int)was, (int)ruling_of(verdict),
                   SLICE_ARG(lost_credential), verdict->added_methods.list, buf_string(&text));
    struct hash_table_entry *link = hash_table_find(&replay->change_index, slice_of(key));

    replay->changed++;
    if (link) {
        struct change *change = CONTAINER_OF(link, struct change, link);

        change->count++;
        for (enum unseen each = 0; each < UNSEEN_COUNT; each++)
            change->unseen.has[each] |= run->unseen.has[each];
    } else if (replay->changes.count < LOGS_CHANGES_MAX) {
        struct change *change = mem_alloc(sizeof(*change) + strlen(key) + 1);

        *change = (struct change){
            .count = 1,
            .request = slice_dup(buf_slice(&text)),
            .added_methods = verdict->added_methods,
            .was = was,
            .now = ruling_of(verdict),
            .lost_credential = lost_credential.len ? slice_dup(lost_credential) : NULL,
            .reason = verdict->asks ? REASON_NONE : verdict->reason,
            .service = verdict->service,
            .rule = verdict->rule,
            .unseen = run->unseen,
        };
        memcpy(change->key, key, strlen(key) + 1);
        hash_table_add(&replay->change_index, &change->link, slice_of(change->key));
        VEC_PUSH(replay->changes, change);
    }
}

static bool know_key_places(const struct service_set *services)
{
    FOR_EACH (service, *services)
        if (dry_run_knows_key_places(*service))
            return true;
    return false;
}

/* Whether the lookup that the run made would be no obstacle on this route. */
static bool passes_address_check(const struct entry *entry, struct endpoint endpoint,
                                 const struct route *route)
{
    struct address address;

    if (route_redirect(route, &endpoint))
        return false;
    if (!address_parse(entry_text(entry, "upstream"), &address))
        return entry_reason(entry) == REASON_UPSTREAM_DNS;
    return !public_address_classify(&address) ||
           address_in_ranges(&address, &route->allow_addresses);
}

/* Whether a credential is for the PostgreSQL login that the record names. */
static bool has_login(const struct verdict *verdict, const struct entry *entry,
                      const struct session_values *session)
{
    FOR_EACH (service, verdict->allowing) {
        FOR_EACH (credential, (*service)->credentials) {
            AUTO_FREE char *login = credential_describe_login(credential, session);

            if (slice_equal(entry_text(entry, "content"), slice_of(login)))
                return true;
        }
    }
    return false;
}

/* Take out of `unseen` whatever the record settles. */
static void settle(const struct entry *entry, const struct endpoint *endpoint, struct dry_run *run)
{
    bool *unseen = run->unseen.has;

    /* The form of a request that was refused may never have been read. */
    if (entry->run_notes->notes_methods &&
        (entry_was_let_through(entry) || entry->was_asked || !may_have_body(entry)))
        unseen[UNSEEN_METHODS] = false;

    /* A placeholder would have been swapped or refused. */
    if (recorded_ruling(entry) != RULING_DENY && !entry_has(entry, "credential") &&
        !know_key_places(&run->verdict.listing))
        unseen[UNSEEN_CREDENTIAL] = false;
    if (unseen[UNSEEN_LOGIN] && recorded_ruling(entry) != RULING_DENY &&
        has_login(&run->verdict, entry, run->session))
        unseen[UNSEEN_LOGIN] = false;
    if (run->verdict.asks) /* these steps come after the question */
        unseen[UNSEEN_BUDGET] = unseen[UNSEEN_ADDRESS] = false;
    else if (run->verdict.allow &&
             passes_address_check(entry, *endpoint, run->verdict.router->route))
        unseen[UNSEEN_ADDRESS] = false;
}

/* Count it as unknown if anything is unseen, and return whether it was. */
static bool count_unseen(struct replay *replay, const struct unseen_set *unseen)
{
    for (enum unseen each = 0; each < UNSEEN_COUNT; each++) {
        if (unseen->has[each]) {
            replay->unknown++;
            replay->unknown_for[each]++;
            return true;
        }
    }
    return false;
}

static void compare(struct replay *replay, const struct entry *entry,
                    const struct test_request *request, const struct dry_run *run)
{
    enum ruling was = recorded_ruling(entry), now = ruling_of(&run->verdict);
    struct slice credential = entry_text(entry, "credential");
    bool loses = was != RULING_DENY && now != RULING_DENY && credential.len &&
                 !offers(&run->verdict, credential);
    bool is_alike = was == now && !loses;

    /* The rules may have stopped it for a method that its record does not name. */
    bool may_hide_method = !entry->run_notes->notes_methods && now > was &&
                           run->unseen.has[UNSEEN_METHODS] &&
                           entry_reason(entry) != REASON_HOST_NOT_ALLOWED;

    /* If the run's own policy seems to differ from it, then the record lacks something. */
    if ((now != RULING_DENY && !is_explained_by_record(entry)) ||
        (entry->run_notes->is_own_policy && !is_alike))
        replay->unknown++;
    else if (entry->run_notes->is_own_policy)
        replay->same++;
    else if (is_alike || may_hide_method || run->unseen.has[UNSEEN_REQUESTS])
        replay->same += !count_unseen(replay, &run->unseen);
    else
        note_change(replay, request, was, run, loses ? credential : S(""));
}

static bool has_hash(const struct entry *entry, const struct policy *policy)
{
    return slice_equal(entry_text(entry, "policy_hash"), slice_of(policy->hash));
}

static void follow_run(const struct replay *replay, const struct entry *entry)
{
    struct run_notes *run = entry->run_notes;

    if (entry_is(entry, "start") || (entry_is(entry, "continue") && !run->is_opened)) {
        run->is_opened = true;
        run->is_own_policy = has_hash(entry, replay->policy);
        run->notes_methods = entry_number(entry, "revision") >= AUDIT_REVISION_METHODS;
    } else if (entry_is(entry, "allow")) {
        run->is_own_policy = false;
    } else if (entry_has(entry, "policy_hash")) {
        run->is_own_policy &= has_hash(entry, replay->policy);
    }
}

/* Whether the record has the very path that was judged. A log cuts long text, and writes U+FFFD for
 * what is not UTF-8. */
static bool has_true_path(const struct entry *entry)
{
    struct slice path = entry_text(entry, "path");

    return path.len < AUDIT_TEXT_MAX && !slice_contains(path, S("\xef\xbf\xbd"));
}

/* What the record leaves open is filled in so that the most content rules apply. A `git` rule goes
 * by a push's type on any path, and a `forge` rule by the query that announces a push. */
static void judge_again(struct replay *replay, const struct entry *entry,
                        const struct test_request *request, struct dry_run *run)
{
    struct http_field type = {S("Content-Type"), S("application/x-git-receive-pack-request"),
                              false};
    AUTO_FREE char *target = mem_format("%s?service=git-receive-pack", request->target);
    struct http_head head = test_request_head(request);

    if (slice_starts(head.target, S("/")))
        head.target = slice_of(target);
    if (is_websocket(entry) || (slice_equal(head.method, S("GET")) && adds_post(entry)))
        head.upgrade = S("websocket");
    if (may_have_body(entry)) {
        head.body = HTTP_BODY_STREAMED;
        head.fields = (struct http_fields){&type, 1};
    }
    dry_run_head(run, replay->policy, &replay->session, &request->endpoint, &head);
    mark_rules(replay, &request->endpoint, run->is_tunnelled ? NULL : &head);
}

/* One that is set already is kept. */
static void add_session_value(struct session_values *session, const struct json_flat_member *member)
{
    struct slice key = member->name;
    struct error ignored;

    if (slice_skip(&key, S(AUDIT_SESSION_PREFIX)))
        (void)!session_values_add(session, key, member->value, &ignored);
}

void replay_take(struct replay *replay, const struct entry *entry)
{
    CLEANUP(test_request_free) struct test_request request = {0};

    if (entry->outcome == OUTCOME_NONE) {
        follow_run(replay, entry);
        return;
    }
    if (!entry_to_test_request(entry, &request) || !has_true_path(entry)) {
        replay->unknown++;
        return;
    }

    CLEANUP(dry_run_free) struct dry_run run;

    replay->session = *replay->given;
    FOR_EACH (member, entry->members)
        add_session_value(&replay->session, member);
    if (request.method) {
        judge_again(replay, entry, &request, &run);
    } else {
        dry_run_head(&run, replay->policy, &replay->session, &request.endpoint, NULL);
        if (run.is_tunnelled)
            mark_rules(replay, &request.endpoint, NULL);
    }
    settle(entry, &request.endpoint, &run);
    compare(replay, entry, &request, &run);
}

void replay_free(struct replay *replay)
{
    FOR_EACH (change, replay->changes) {
        free((*change)->request);
        free((*change)->lost_credential);
        free(*change);
    }
    free(replay->changes.items);
    free(replay->rules.items);
    hash_table_free(&replay->change_index);
    hash_table_free(&replay->rule_index);
}
