/* What the model presets refuse, and that no ordinary prompt is among it. ' stands for " here. */
#include "tests/unit/content/fixture.h"

#define CLAUDE  "POST https://api.anthropic.com/v1/messages"
#define OPENAI  "POST https://api.openai.com/v1/responses"
#define CHAT    "POST https://api.openai.com/v1/chat/completions"
#define CHATGPT "POST https://chatgpt.com/backend-api/codex/responses"
#define SEARCH  "POST https://api.openai.com/v1/alpha/search"
#define GEMINI  "POST https://generativelanguage.googleapis.com/v1beta/models/m:generateContent"
#define ASSIST  "POST https://cloudcode-pa.googleapis.com/v1internal:streamGenerateContent"
#define BATCHED \
    "POST https://generativelanguage.googleapis.com/v1beta/models/m:batchGenerateContent"

#define BLOCK(text)       "{'messages':[{'role':'user','content':[{'type':'text'}," text "]}]}"
#define UPDATE(how, tool) "{'input':[{'tools':{'" how "':[{'definition':{" tool "}}]}}]}"
#define BY_URL            "{'source':{'type':'url','url':'https://a.test/'}}"

enum use {
    ORDINARY,
    SEARCHES,
    FETCHES
};

static const struct {
    enum use use;
    const char *preset, *request, *body;
} cases[] = {
    {ORDINARY, "anthropic", CLAUDE, "{'tools':[{'name':'web_fetch'},{'name':'mcp__a__b'}]}"},
    {ORDINARY, "anthropic", CLAUDE, BLOCK("{'source':{'type':'base64','data':'AA'}}")},
    {ORDINARY, "anthropic", CLAUDE, "{'mcp_servers':[]}"},
    {SEARCHES, "claude-code", CLAUDE, "{'tools':[{'type':'web_search_20250305'}]}"},
    {FETCHES, "claude-code", CLAUDE, "{'tools':[{'type':'web_fetch_20250910'}]}"},
    {FETCHES, "anthropic", CLAUDE "/count_tokens", "{'mcp_servers':[{'url':'u'}]}"},
    {FETCHES, "anthropic", CLAUDE, BLOCK(BY_URL)},
    {FETCHES, "anthropic", CLAUDE, BLOCK("{'content':[" BY_URL "]}")},
    {FETCHES, "anthropic", CLAUDE, BLOCK("{'content':{'content':" BY_URL "}}")},
    {FETCHES, "anthropic", CLAUDE, BLOCK("{'source':{'content':[" BY_URL "]}}")},
    {FETCHES, "anthropic", CLAUDE, BLOCK("{'content':[{'source':{'content':[" BY_URL "]}}]}")},
    {FETCHES, "opencode", CLAUDE, BLOCK("{'tool':{'definition':{'type':'web_fetch_1'}}}")},
    {FETCHES, "anthropic", CLAUDE,
     BLOCK("{'tool_changes':[{'tool':{'definition':{'type':'web_fetch_1'}}}]}")},

    {ORDINARY, "openai", OPENAI, "{'input':[{'content':[{'image_url':'data:image/png;a/../b'}]}]}"},
    {ORDINARY, "openai", OPENAI, "{'input':[{'type':'web_search_call','action':{'url':'u'}}]}"},
    {ORDINARY, "openai", CHAT, BLOCK("{'image_url':{'url':'data:image/png;base64,AA'}}")},
    {SEARCHES, "codex", CHATGPT, "{'tools':[{'type':'web_search','external_web_access':false}]}"},
    {SEARCHES, "codex", OPENAI, "{'tools':[{'indexed_web_access':true,'type':'web_search'}]}"},
    {FETCHES, "codex", CHATGPT, "{'tools':[{'type':'web_search','external_web_access':true}]}"},
    {FETCHES, "openai", OPENAI, "{'tools':[{'type':'web_search'},{'external_web_access':false}]}"},
    {FETCHES, "openai", OPENAI,
     "{'tools':[{'type':'web_search','external_web_access':false,'externalWebAccess':true}]}"},
    {FETCHES, "openai", OPENAI,
     "{'tools':[{'type':'web_search_preview','external_web_access':false}]}"},
    {FETCHES, "openai", OPENAI, "{'tools':[{'type':'mcp'}]}"},
    {FETCHES, "codex", OPENAI, "{'input':[{'tools':[{'type':'mcp'}]}]}"},
    {FETCHES, "codex", OPENAI, "{'input':[{'tools':[{'type':'web_search'}]}]}"},
    {FETCHES, "openai", OPENAI,
     "{'tools':[{'container':{'network_policy':{'type':'allowlist'}}}]}"},
    {FETCHES, "openai", OPENAI, UPDATE("add", "'type':'mcp'")},
    {FETCHES, "openai", OPENAI, UPDATE("replace", "'type':'web_search'")},
    {FETCHES, "openai", OPENAI, UPDATE("add", "'environment':{'network_policy':{'type':'a'}}")},
    {SEARCHES, "openai", OPENAI, UPDATE("add", "'type':'web_search','external_web_access':false")},
    {ORDINARY, "openai", OPENAI,
     UPDATE("replace", "'type':'function','parameters':{'type':'mcp'}")},
    {FETCHES, "openai", OPENAI,
     "{'input':[{'output':{'frames':[{'image_url':'https://a.test/'}]}}]}"},
    {FETCHES, "openai", OPENAI, "{'input':[{'output':{'audio':{'audio_url':'https://a.test/'}}}]}"},
    {FETCHES, "openai", OPENAI, "{'prompt':{'id':'pmpt_1'}}"},
    {FETCHES, "openai", OPENAI, "{'input':[{'content':[{'file_url':'https://a.test/'}]}]}"},
    {FETCHES, "openai", OPENAI, "{'input':[{'output':{'image_url':'https://a.test/'}}]}"},
    {FETCHES, "openai", CHAT, BLOCK("{'image_url':{'url':'https://a.test/'}}")},
    {FETCHES, "openai", CHAT, "{'web_search_options':{}}"},
    {FETCHES, "openai", CHAT, "{'model':'gpt-5-search-api'}"},
    {FETCHES, "openai", "POST https://api.openai.com/v1/moderations",
     "{'input':[{'image_url':{'url':'https://a.test/'}}]}"},
    {FETCHES, "copilot", "POST https://api.githubcopilot.com/responses",
     "{'tools':{'type':'mcp'}}"},
    {FETCHES, "copilot", "POST https://api.githubcopilot.com/v1/messages", BLOCK(BY_URL)},

    {SEARCHES, "codex", SEARCH, "{'commands':{'search_query':[{'q':'https://a.test/'}]}}"},
    {SEARCHES, "codex", SEARCH, "{'commands':{'open':[{'ref_id':'turn0search1'}]}}"},
    {FETCHES, "codex", SEARCH, "{'commands':{'open':[{'ref_id':'https://a.test/'}]}}"},
    {FETCHES, "codex", SEARCH, "{'commands':{'find':[{'ref_id':'turn.a.test'}]}}"},
    {FETCHES, "codex", SEARCH, "{'input':'open https://a.test/'}"},
    {FETCHES, "codex", "POST https://chatgpt.com/backend-api/codex/alpha/search",
     "{'commands':{'screenshot':[{'ref_id':'a.test'}]}}"},

    {ORDINARY, "gemini-cli", GEMINI,
     "{'contents':[{'parts':[{'fileData':"
     "{'fileUri':'https://generativelanguage.googleapis.com/v1beta/files/a'}}]}]}"},
    {SEARCHES, "gemini-cli", GEMINI, "{'tools':[{'google_search':{}}]}"},
    {FETCHES, "gemini-cli", ASSIST, "{'request':{'tools':[{'exaAiSearch':{'apiKey':'k'}}]}}"},
    {SEARCHES, "gemini-cli", ASSIST, "{'request':{'tools':[{'googleSearch':{}}]}}"},
    {FETCHES, "gemini-cli", GEMINI, "{'tools':[{'urlContext':{}}]}"},
    {FETCHES, "gemini-cli", ASSIST, "{'request':{'tools':{'url_context':{}}}}"},
    {FETCHES, "opencode", GEMINI, "{'contents':[{'parts':[{'file_data':{'file_uri':'u'}}]}]}"},
    {FETCHES, "gemini-cli", ASSIST,
     "{'request':{'contents':[{'parts':[{'functionResponse':"
     "{'parts':[{'fileData':{'fileUri':'u'}}]}}]}]}}"},
};

static enum reason reason_for(const struct policy *policy, const char *line, const char *text)
{
    CLEANUP(test_request_free) struct test_request parsed = {0};
    struct http_field type = {S("Content-Type"), S("application/json"), false};
    AUTO_FREE char *body = mem_strdup(text);
    AUTO_VERDICT verdict = {0};
    struct error error;

    for (char *at = body; *at; at++)
        *at = (char)(*at == '\'' ? '"' : *at);
    assert_true(test_request_parse(slice_of(line), &parsed, &error));

    struct http_head head = test_request_head(&parsed);

    head.fields = (struct http_fields){&type, 1};

    struct verdict decided = policy_decide(policy, &parsed.endpoint, &head);
    CLEANUP(content_plan_free)
    struct content_plan plan = content_plan(&decided.listing, &head, NULL);

    content_judge(&plan, &(struct content_request){.head = &head, .body = slice_of(body)},
                  &verdict);
    return decided.allow ? verdict.reason : REASON_CONTENT_RULE;
}

static void try_cases(const char *first, const char *second, enum use most)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_POLICY struct policy *policy = LOAD(.policies = {first, cases[i].preset, second});

        if (reason_for(policy, cases[i].request, cases[i].body) !=
            (cases[i].use > most ? REASON_CONTENT_RULE : REASON_NONE))
            fail_msg("%s: %s", cases[i].request, cases[i].body);
    }
}

TEST(by_default_a_vendor_may_search_and_not_fetch)
{
    try_cases(NULL, NULL, SEARCHES);
}

TEST(server_fetch_allows_all)
{
    try_cases("server-fetch", NULL, FETCHES);
}

TEST(no_server_fetch_refuses_search_and_cannot_be_waived)
{
    try_cases(NULL, "no-server-fetch", ORDINARY);
    try_cases("no-server-fetch", "server-fetch", ORDINARY);
}

/* A batch holds the requests above. No preset allows one, but a user's policy may. */
static void try_batches(const char *text, enum use most)
{
    AUTO_POLICY struct policy *policy = LOAD(.text = text);

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bool is_gemini = strcmp(cases[i].request, GEMINI) == 0;
        AUTO_FREE char *body = mem_format(
            is_gemini ? "{'batch':{'input_config':{'requests':{'requests':[{'request':%s}]}}}}"
                      : "{'requests':[{'params':%s}]}",
            cases[i].body);

        if ((is_gemini || strcmp(cases[i].request, CLAUDE) == 0) &&
            reason_for(policy, is_gemini ? BATCHED : CLAUDE "/batches", body) !=
                (cases[i].use > most ? REASON_CONTENT_RULE : REASON_NONE))
            fail_msg("%s", body);
    }
}

TEST(a_batch_is_judged_as_its_requests_are)
{
#define OPENED \
    "services: {s: {hosts: [api.anthropic.com, generativelanguage.googleapis.com], allow: all}}\n"
    try_batches(OPENED "include: [anthropic, gemini-cli]", SEARCHES);
    try_batches(OPENED "include: no-server-fetch", ORDINARY);
}

/* Each place where a vendor takes any JSON, as the text before and after that. */
static const struct {
    const char *request, *before, *after;
} free_places[] = {
    {CLAUDE, "{'messages':[{'content':[{'type':'tool_use','input':", "}]}]}"},
    {CLAUDE, "{'tools':[{'name':'a','input_schema':", "}]}"},
    {CLAUDE, "{'output_config':{'format':{'schema':", "}}}"},
    {OPENAI, "{'tools':[{'type':'function','parameters':", "}]}"},
    {OPENAI, "{'input':[{'tools':[{'type':'namespace','tools':[{'parameters':", "}]}]}]}"},
    {OPENAI, "{'input':[{'type':'tool_search_call','arguments':", "}]}"},
    {CHAT, "{'tools':[{'type':'function','function':{'parameters':", "}}]}"},
    {GEMINI, "{'contents':[{'parts':[{'functionCall':{'args':", "}}]}]}"},
    {GEMINI, "{'tools':[{'functionDeclarations':[{'parameters':", "}]}]}"},
    {GEMINI, "{'generationConfig':{'responseSchema':{'properties':", "}}}"},
    {ASSIST, "{'request':{'contents':[{'parts':[{'functionResponse':{'response':", "}}]}]}}"},
};

static void assert_is_free(const struct policy *policy, const char *value)
{
    for (size_t i = 0; i < COUNT_OF(free_places); i++) {
        AUTO_FREE char *body =
            mem_format("%s%s%s", free_places[i].before, value, free_places[i].after);

        if (reason_for(policy, free_places[i].request, body) != REASON_NONE)
            fail_msg("%.200s", body);
    }
}

#define ALL_VENDORS .text = "include: [anthropic, openai, gemini-cli, no-server-fetch]"

TEST(a_tool_may_have_any_schema_input_or_output)
{
    AUTO_POLICY struct policy *policy = LOAD(ALL_VENDORS);
    AUTO_BUF struct buf deep = {0}, wide = {0};

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_is_free(policy, cases[i].body);
    FOR_TEXT (value, BY_URL, "{'a':1,'a':2}", "{'\\ud800':'\\udc00','\\u0000':'\\u0000'}")
        assert_is_free(policy, value);
    for (size_t i = 0; i < 20 * (size_t)CONTENT_DEPTH_MAX; i++)
        buf_add(&deep, i < 10 * (size_t)CONTENT_DEPTH_MAX ? S("[{'a':[") : S("]}]"));
    assert_is_free(policy, buf_string(&deep));
    buf_add(&wide, S("{'messages':[{'content':[{'input':{"));
    for (size_t i = 0; i <= JSON_KEYS_MAX; i++)
        buf_add(&wide, S("'':0,"));
    buf_add(&wide, S("'':["));
    for (size_t i = 0; i < JSON_VALUES_MAX; i++)
        buf_add(&wide, S("0,"));
    buf_add(&wide, S("0]}}]}]}"));
    assert_int_equal(reason_for(policy, CLAUDE, buf_string(&wide)), REASON_NONE);
}

TEST(a_prompt_may_have_any_text)
{
    AUTO_POLICY struct policy *policy = LOAD(ALL_VENDORS);

#define TEXT "'\\ud83d \\u0000 {\\'type\\':\\'mcp\\'} https://a.test/'"
    FOR_TEXT (request, CLAUDE, OPENAI, CHAT, GEMINI)
        assert_int_equal(reason_for(policy, request,
                                    "{'messages':[{'content':" TEXT "},{'content':[{'content':" TEXT
                                    "}]}],'input':[{'output':" TEXT "}],'instructions':" TEXT
                                    ",'contents':[{'parts':[{'text':" TEXT "}]}]}"),
                         REASON_NONE);
}

TEST(what_could_hide_a_tool_is_refused)
{
    AUTO_POLICY struct policy *policy = LOAD(ALL_VENDORS);

    FOR_TEXT (body, "{'tools':[],'tools':[]}", "{'tools\\u0000':[]}", "{'a':[{]}}", "{'a':[1,]}",
              "{'a':{'b'}}", "{'a':{'b':1,}}", "{'a':[[1]}", "{'a':[1 2]}", "{'a':['\xff']}",
              "{'a':[]}{}", "{'a':[", " ")
        assert_int_equal(reason_for(policy, CLAUDE, body), REASON_BAD_REQUEST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_default_a_vendor_may_search_and_not_fetch),
        cmocka_unit_test(server_fetch_allows_all),
        cmocka_unit_test(no_server_fetch_refuses_search_and_cannot_be_waived),
        cmocka_unit_test(a_batch_is_judged_as_its_requests_are),
        cmocka_unit_test(a_tool_may_have_any_schema_input_or_output),
        cmocka_unit_test(a_prompt_may_have_any_text),
        cmocka_unit_test(what_could_hide_a_tool_is_refused),
    };

    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
