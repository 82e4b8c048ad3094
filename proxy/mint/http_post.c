#include "mint/http_post.h"

#include "creds/binding.h"
#include "mint/http_call.h"

bool http_post(const struct fetch *fetch, const struct http_post *call,
               struct http_post_reply *reply, struct error *error)
{
    AUTO_FREE char *url = slice_dup(http_target_path(slice_of(call->url->text)));
    struct http_call_reply answer = {0};

    http_post_reply_clear(reply);
    if (!fetch_record(fetch, "requested", url, error))
        return false;

    bool is_answered = http_call(&(struct http_call){.tenant = fetch->tenant,
                                                     .route = fetch->binding->service->route,
                                                     .url = call->url,
                                                     .content_type = call->content_type,
                                                     .body = call->body,
                                                     .authorization = call->authorization,
                                                     .accept = call->accept,
                                                     .user_agent = call->user_agent,
                                                     .timeout_ms = CALL_MS},
                                 &answer, error);

    reply->status = answer.status;
    reply->date = answer.date;
    if (is_answered)
        reply->json = json_parse_object(buf_slice(&answer.body.buf));
    secret_text_wipe(&answer.body);
    return is_answered ||
           error_set(error, "no token from %s: %s", call->url->endpoint.host.text, error->text);
}

void http_post_reply_clear(struct http_post_reply *reply)
{
    secret_json_free_at(&reply->json);
    *reply = (struct http_post_reply){0};
}
