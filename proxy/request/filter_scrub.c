#include "request/filter_scrub.h"

#include "creds/scrub_coded.h"
#include "creds/scrub_frames.h"

struct scrub_filter {
    struct response_filter filter;
    struct search_terms search_terms;
    struct bound_secrets *secrets; /* which own a part of those; or NULL */
    unsigned hits;

    /* The body goes through `coded` or `frames` if either is there, and otherwise `plain`. */
    struct scrubber plain;
    struct coded_scrubber *coded;
    struct frame_scrubber *frames;
    struct http_head *held_head; /* held back while scrubbing may still change its length */
    struct buf held_body;
};

static struct scrub_filter *of_filter(struct response_filter *filter)
{
    return CONTAINER_OF(filter, struct scrub_filter, filter);
}

static void record_hit(struct scrub_filter *scrub_filter, const struct search_term *hit,
                       const char *where)
{
    const struct transaction *transaction = scrub_filter->filter.transaction;
    struct audit_batch *audit_batch = &transaction->worker->audit_batch;

    if (!hit || scrub_filter->hits++ >= SCRUB_RECORDS_MAX)
        return;
    audit_record_secret(audit_batch->log, &(struct audit_secret){
                                              .event = "scrubbed",
                                              .request_id = &transaction->result.id,
                                              .credential = hit->credential,
                                              .detail = where,
                                          });
    audit_batch_write_soon(audit_batch);
}

static void fail(struct scrub_filter *scrub_filter, const char *detail)
{
    response_filter_fail(&scrub_filter->filter, FAILURE(REASON_UPSTREAM_PROTOCOL, detail));
}

static bool is_clean(const struct search_terms *search_terms, const struct http_head *head)
{
    FOR_EACH (field, head->fields)
        if (search_terms_find_nocase(search_terms, field->name) ||
            search_terms_find(search_terms, field->value))
            return false;
    return !search_terms_find(search_terms, head->phrase) &&
           !search_terms_find(search_terms, head->upgrade);
}

static void blank(struct scrub_filter *scrub_filter, struct http_head *copy, struct slice part,
                  const char *where)
{
    char *block = (char *)copy; /* `part` points into this one allocation */

    if (part.len)
        record_hit(
            scrub_filter,
            search_terms_blank(&scrub_filter->search_terms, block + (part.ptr - block), part.len),
            where);
}

static void blank_name(struct scrub_filter *scrub_filter, struct http_head *copy, struct slice name,
                       const char *where)
{
    const struct search_term *hit = search_terms_find_nocase(&scrub_filter->search_terms, name);
    char *block = (char *)copy;

    if (hit)
        memset(block + (name.ptr - block), '*', name.len);
    record_hit(scrub_filter, hit, where);
}

/* A copy with the secrets blanked out, for free(). NULL if `head` holds none. */
static struct http_head *blanked(struct scrub_filter *scrub_filter, const struct http_head *head,
                                 const char *where)
{
    if (is_clean(&scrub_filter->search_terms, head))
        return NULL;

    struct http_head *copy = http_head_copy(head);

    blank(scrub_filter, copy, copy->phrase, where);
    blank(scrub_filter, copy, copy->upgrade, where);
    FOR_EACH (field, copy->fields) {
        blank_name(scrub_filter, copy, field->name, where);
        blank(scrub_filter, copy, field->value, where);
    }
    return copy;
}

static void on_head(struct response_filter *filter, const struct http_head *original)
{
    struct scrub_filter *scrub_filter = of_filter(filter);
    AUTO_FREE struct http_head *copy = blanked(scrub_filter, original, "header");
    const struct http_head *head = copy ? copy : original;
    bool has_body = head->body != HTTP_BODY_NONE && !http_is_interim(head);
    enum content_encoding coding =
        has_body ? content_encoding_of(&head->fields) : ENCODING_IDENTITY;

    if (head->status == 101 || coding != ENCODING_IDENTITY)
        response_filter_pace(filter, &filter->server_side);
    if (head->status == 101) {
        scrub_filter->frames = NEW(struct frame_scrubber);
        scrub_filter->frames->message.search_terms = &scrub_filter->search_terms;
    } else if (coding == ENCODING_UNKNOWN) {
        fail(scrub_filter,
             "its Content-Encoding cannot be searched for the secret; to do without, set "
             "'scrub: false' on the credential");
        return;
    } else if (coding != ENCODING_IDENTITY) {
        scrub_filter->coded = NEW(struct coded_scrubber);
        *scrub_filter->coded = (struct coded_scrubber){
            .plain.search_terms = &scrub_filter->search_terms,
            .coding = coding,
            .withholds = head->body == HTTP_BODY_SIZED && head->length <= SCRUB_WITHHELD_MAX,
            .is_stepwise = true,
        };
        if (scrub_filter->coded->withholds) {
            scrub_filter->held_head = http_head_copy(head);
            return;
        }
        /* Once the length has been sent, the body can no longer be compressed anew. */
        scrub_filter->coded->has_let_through = head->body == HTTP_BODY_SIZED;
    }
    leg_send_head(&filter->client_side, head);
}

static void pass_coded(struct scrub_filter *scrub_filter, struct slice data, bool is_last)
{
    AUTO_BUF struct buf out = {0};
    enum coded_outcome outcome = coded_scrubber_feed(scrub_filter->coded, data, is_last, &out);

    scrub_filter->filter.is_behind = scrub_filter->coded->is_behind;
    if (!scrub_filter->coded->is_behind)
        record_hit(scrub_filter, STEAL(scrub_filter->coded->plain.hit), "body");
    if (outcome != CODED_FINE)
        fail(scrub_filter,
             outcome == CODED_TOO_LATE
                 ? "it held the secret, deep in a compressed body, and was cut off there"
                 : "its compressed body is corrupt, and cannot be searched for the secret");
    else if (scrub_filter->held_head)
        buf_add(&scrub_filter->held_body, buf_slice(&out));
    else
        leg_send_data(&scrub_filter->filter.client_side, buf_slice(&out));
}

static void pass_frames(struct scrub_filter *scrub_filter, struct slice data)
{
    AUTO_BUF struct buf out = {0};
    bool is_valid = frame_scrubber_feed(scrub_filter->frames, data, &out);

    record_hit(scrub_filter, STEAL(scrub_filter->frames->message.hit), "message");
    if (is_valid)
        leg_send_data(&scrub_filter->filter.client_side, buf_slice(&out));
    else
        fail(scrub_filter, "a WebSocket frame is masked, compressed or out of order");
}

static void on_data(struct response_filter *filter, struct slice data)
{
    struct scrub_filter *scrub_filter = of_filter(filter);

    if (scrub_filter->coded) {
        pass_coded(scrub_filter, data, false);
    } else if (scrub_filter->frames) {
        pass_frames(scrub_filter, data);
    } else {
        data = scrubber_feed(&scrub_filter->plain, data);
        record_hit(scrub_filter, STEAL(scrub_filter->plain.hit), "body");
        leg_send_data(&filter->client_side, data);
    }
}

static void step(struct response_filter *filter)
{
    pass_coded(of_filter(filter), S(""), false);
}

static void on_end(struct response_filter *filter, const struct http_fields *trailers)
{
    struct scrub_filter *scrub_filter = of_filter(filter);
    AUTO_FREE struct http_head *copy =
        blanked(scrub_filter, &(struct http_head){.fields = *trailers}, "trailer");

    if (scrub_filter->coded)
        pass_coded(scrub_filter, S(""), true);
    if (scrub_filter->held_head) {
        scrub_filter->held_head->length = buf_len(&scrub_filter->held_body);
        leg_send_head(&filter->client_side, scrub_filter->held_head);
        leg_send_data(&filter->client_side, buf_slice(&scrub_filter->held_body));
    }
    leg_send_data(&filter->client_side, scrubber_flush(&scrub_filter->plain));
    leg_send_end(&filter->client_side, copy ? &copy->fields : trailers);
}

static void release(struct response_filter *filter)
{
    struct scrub_filter *scrub_filter = of_filter(filter);

    if (scrub_filter->coded)
        coded_scrubber_free(scrub_filter->coded);
    if (scrub_filter->frames)
        frame_scrubber_free(scrub_filter->frames);
    scrubber_free(&scrub_filter->plain);
    search_terms_free(&scrub_filter->search_terms);
    bound_secrets_release(scrub_filter->secrets);
    buf_free(&scrub_filter->held_body);
    free(scrub_filter->held_head);
    free(scrub_filter->coded);
    free(scrub_filter->frames);
    free(scrub_filter);
}

static void add_secrets_of_host(const struct transaction *transaction,
                                struct search_terms *search_terms)
{
    if (transaction->decision.listing.count)
        bound_secrets_lend_for_reply(transaction_keyring(transaction),
                                     &transaction->decision.listing, search_terms);
}

void scrub_filter_prepare(struct transaction *transaction)
{
    CLEANUP(search_terms_free) struct search_terms search_terms = {0};

    add_secrets_of_host(transaction, &search_terms);
    if (!search_terms_are_empty(&search_terms))
        content_encoding_narrow(&transaction->request->fields);
}

struct leg *scrub_filter_insert(struct transaction *transaction, struct search_terms *search_terms,
                                struct leg *server)
{
    static const struct response_filter_ops ops = {
        .response_head = on_head,
        .response_data = on_data,
        .response_end = on_end,
        .step = step,
        .release = release,
    };

    add_secrets_of_host(transaction, search_terms);
    if (search_terms_are_empty(search_terms))
        return server;

    struct scrub_filter *scrub_filter = NEW(struct scrub_filter);

    if (transaction->active)
        scrub_filter->secrets =
            bound_secrets_retain(bound_secrets_of(transaction_keyring(transaction)));
    scrub_filter->search_terms = *search_terms;
    scrub_filter->plain.search_terms = &scrub_filter->search_terms;
    *search_terms = (struct search_terms){0};
    return response_filter_insert(&scrub_filter->filter, &ops, transaction, server);
}
