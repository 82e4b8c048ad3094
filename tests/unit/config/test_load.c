#include <sys/stat.h>

#include "config/preset.h"
#include "policy/warnings.h"
#include "tests/unit/config/fixture.h"

#define SERVICE(more)    "services: {s: {hosts: a.test, allow: all, " more "}}"
#define HOST(host)       "services: {s: {hosts: '" host "', allow: all}}"
#define RULE(rule)       "services: {s: {hosts: a.test, allow: '" rule "'}}"
#define CREDENTIAL(body) SERVICE("credential: {" body "}")

static void assert_each_refused(const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_refused(cases[i][1], .text = cases[i][0]);
}

TEST(every_key_lands_where_it_should)
{
    assert_int_equal(mkdir("sub", 0700), 0);
    write_text("sub/root.pem", "");
    write_text(
        "sub/a.yaml",
        "version: '1.0'\n"
        "name: acme\n"
        "dns_pool: 100.64.0.0/16\n"
        "upstream: {allow_addresses: 10.0.0.0/8, dns: [192.0.2.53, '[2001:db8::1]:5353']}\n"
        "services:\n"
        "  a:\n"
        "    hosts: http://a.test\n"
        "    allow: all\n"
        "    foreign_credentials: allow\n"
        "    ca_files: root.pem\n"
        "    credential:\n"
        "      - {from: {env: B}, inject: {header: X-B, value: 'x {secret}'}, plaintext: yes}\n"
        "      - {env: A, from: [{file: ./key}, {file: ~/key}, {env: OUTER}], type: token,\n"
        "         placeholder: 'p_{random}', optional: true, headers: X-Key, query: key,\n"
        "         plaintext: true}\n"
        "  b: {hosts: b.test, allow: all, ca_files: [root.pem]}\n"
        "  c: {hosts: c.test, allow: all}\n");
    assert_int_equal(setenv("HOME", "/home/someone", 1), 0);

    AUTO_CONFIG struct config *config = LOAD_CONFIG(.policies = {"sub/a.yaml"});
    const struct policy *policy = config->policy;
    struct service *const *services = policy->services.items;
    const struct credential *swapped = &services[0]->credentials.items[0], *injected = swapped + 1;
    AUTO_FREE char *folder = mem_must(realpath("sub", NULL));
    AUTO_FREE char *key = mem_format("%s/key", folder);

    assert_string_equal(policy->name, "acme");
    /* The path keeps any links that are in it. */
    assert_string_equal(config->sandbox.policy_files.items[0], "./sub/a.yaml");
    assert_int_equal(config->server.dns_pool.prefix, 16);
    assert_int_equal(policy->dns.items[0].port, 53);
    assert_int_equal(policy->dns.items[1].port, 5353);
    assert_true(services[0]->allows_foreign_credentials);
    assert_ptr_equal(services[0]->route, services[1]->route);
    assert_int_equal(services[0]->route->ca_files.count, 1);
    assert_int_equal(services[0]->route->allow_addresses.count, 1);
    assert_int_equal(services[2]->route->ca_files.count, 0);
    assert_string_equal(swapped->name, "A");
    assert_string_equal(swapped->sources.items[0].name, key);
    assert_string_equal(swapped->sources.items[1].name, "/home/someone/key");
    assert_int_equal(swapped->sources.items[2].kind, SOURCE_ENV);
    assert_string_equal(swapped->placeholder, "p_{random}");
    assert_string_equal(swapped->headers.items[0], "x-key");
    assert_string_equal(swapped->query, "key");
    assert_true(swapped->optional);
    assert_string_equal(injected->name, "a");
    assert_null(injected->env);
    assert_string_equal(injected->inject_value, "x {secret}");
}

TEST(a_mistake_is_named_with_its_place)
{
    static const char *const cases[][2] = {
        {"services:\n  s:\n    hosts: a.test\n    alow: all\n",
         "p.yaml:4:5: unknown key 'alow' in the service 's'; did you mean 'allow'?"},
        {"zzz: 1", "p.yaml:1:1: unknown key 'zzz' in a policy, which takes: version, name,"},
        {"novelty: 1\nversion: 2", "p.yaml:2:10: this keymoat reads version 1"},
        {"[a]", "a policy must be a mapping"},
        {"services: [a]", "'services' must be a mapping"},
        {"services: {s: {hosts: a.test}}", "needs 'allow'"},
        {"services: {s: {allow: all}}", "needs 'hosts'"},
        {"services: {'a b': {}}", "bad service name"},
        {"services: {s: {hosts: [[a.test]], allow: all}}", "each item of 'hosts' must be text"},
        {"services: {s: {hosts: a.test, allow: [GET,POST /x]}}", "quote one that has a comma"},
        {HOST("a.test/v1"), "a host has no path"},
        {HOST("ftp://a.test"), "unknown scheme 'ftp'"},
        {HOST("tcp://a.test"), "needs a port"},
        {HOST("a.*.test"), "in the first label"},
        {HOST("*"), "in the first label"},
        {HOST("*.192.0.2.1"), "takes no wildcard"},
        {HOST("2001:db8::1"), "brackets"},
        {HOST("a.test:65536"), "from 1 to 65535"},
        {HOST("a.test, b.test"), "each host by itself"},
        {HOST("b\xc3\xbc.test"), "xn--"},
        {RULE("GET a.test/x"), "has no host"},
        {RULE("GET https://a.test/x"), "has no host"},
        {RULE("GET /x?y=1"), "query"},
        {RULE("GET /a/../b"), "dot segment"},
        {RULE("GET /a/***"), "'***'"},
        {RULE("GET /a, POST /b"), "a space"},
        {RULE("/a/**,"), "no comma after it"},
        {RULE("/a\xe2\x80\x8b"), "invisible"},
        {SERVICE("deny: DELTE /**"), "unknown method 'DELTE'; did you mean 'DELETE'?"},
        {SERVICE("allow_addresses: 10.0.0.0/33"), "not an IP address"},
        {SERVICE("ca_files: absent.pem"), "absent.pem: No such file"},
        {SERVICE("foreign_credentials: true"), "allow, deny or {header"},
        {CREDENTIAL(""), "needs 'env'"},
        {CREDENTIAL("env: A, optional: maybe"), "true or false"},
        {CREDENTIAL("env: A, from: {env: B, file: c}"), "make 'from' a list"},
        {CREDENTIAL("env: A, headers: Host"), "cannot carry a secret"},
        {CREDENTIAL("env: A, inject: {header: X, value: y}"), "must hold {secret}"},
        {CREDENTIAL("inject: {header: X, value: '{secret}'}"), "needs 'from'"},
        {"upstream: {dns: dns.test}", "not a DNS server's address"},
        {"dns_pool: 127.0.0.0/8", "outside loopback"},
        {"dns_pool: 10.0.0.0/30", "from /8 to /24"},
        {"tests: {allow: GET /x}", "p.yaml:1:16: the URL has no host"},
    };

    assert_each_refused(cases, COUNT_OF(cases));
}

TEST(bad_content_rules_are_refused)
{
    static const char *const cases[][2] = {
        {SERVICE("git: {push: main}"), "such as 'refs/heads/main'"},
        {SERVICE("git: [refs/heads/a]"), "must be a mapping"},
        {SERVICE("graphql: {path: graphql}"), "must start with a slash"},
        {SERVICE("graphql: {mutation: a}"), "did you mean 'mutations'"},
        {SERVICE("mcp: {}"), "needs 'tools'"},
        {SERVICE("mcp: {tools: {name: a, arguments: [b]}}"), "from names to patterns"},
        {SERVICE("json: {request: /a, field: a}"), "needs 'allow' or 'deny'"},
        {SERVICE("json: {request: [], field: a, deny: b}"), "'request' is empty"},
        {SERVICE("json: {request: PSOT /a, field: a, deny: b}"), "did you mean 'POST'"},
        {SERVICE("json: {request: /a, field: 'a[0]', deny: b}"), "bad field"},
        {SERVICE("json: {request: /a, field: a..b, deny: b}"), "bad field"},
        {SERVICE("json: {request: /a, field: $.a, deny: b}"), "bad field"},
        {SERVICE("scan: true"), "warn or block"},
        {SERVICE("body_limit: 1GiB"), "up to 100MiB"},
        {"services: {s: {hosts: 'tls://a.test', allow: all, scan: warn}}", "no content rules"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][1], .text = cases[i][0]);
}

TEST(parts_that_conflict_are_refused)
{
    static const char *const cases[][2] = {
        {"services: {s: {hosts: 'tls://a.test', allow: GET /**}}", "takes 'allow: all'"},
        {"services: {s: {hosts: 'tls://a.test', allow: all, deny: /x}}", "no 'deny'"},
        {"services: {s: {hosts: 'tcp://a.test:1', allow: all, credential: {env: A}}}",
         "no credential"},
        {"services: {s: {hosts: ['tls://*.a.test', b.a.test], allow: all}}", "overlaps"},
        {"services: {s: {hosts: ['tcp://b.a.test:443', '*.a.test'], allow: all}}", "overlaps"},
        {"services: {s: {hosts: 'http://a.test', allow: all, credential: {env: A}}}", "plaintext"},
        {"services: {s: {hosts: '*.github.io', allow: all, credential: {env: A}}}", "anyone can"},
        {"services: {s: {hosts: '*.co.uk', allow: all, credential: {env: A}}}", "anyone can"},
        {"services: {s: {hosts: '*.amazonaws.com', allow: all, credential: {env: A}}}",
         "anyone can"},
        {SERVICE("credential: [{env: A}, {env: A, from: {env: B}}]"), "one variable"},
        {SERVICE("credential: [{env: A, placeholder: x}, {env: B, placeholder: x}]"),
         "same placeholder"},
        {"services:\n"
         "  a: {hosts: x.a.test, allow: all, credential: {env: A, inject: {header: K, value: "
         "'{secret}'}}}\n"
         "  b: {hosts: '*.a.test', allow: all, credential: {env: B, inject: {header: k, value: "
         "'{secret}'}}}",
         "also injects"},
        {"include: openai\nservices: {openai: {hosts: a.test, allow: all}}",
         "already defined at preset openai:"},
        {"include: openai\nservices: {opnai: {extend: true}}", "to extend; did you mean 'openai'?"},
    };
    AUTO_BUF struct buf client_limits = {0};

    assert_each_refused(cases, COUNT_OF(cases));
    buf_add(&client_limits, S("services:\n"));
    for (int i = 0; i < SERVICES_PER_HOST_MAX; i++)
        buf_format(&client_limits, "  s%d: {hosts: '*.a.test', allow: all}\n", i);
    policy_free(LOAD(.text = buf_string(&client_limits)));
    assert_refused("limit of " TEXT_OF(SERVICES_PER_HOST_MAX) " services",
                   .text = buf_string(&client_limits), .allows = {"x.a.test"});
}

TEST(a_secret_pasted_by_mistake_is_not_repeated)
{
    static const struct setup setups[] = {
        {.text = CREDENTIAL("env: made-up-secret")},
        {.text = CREDENTIAL("env: A, from: made-up-secret")},
        {.text = CREDENTIAL("env: A, inject: {header: X, value: made-up-secret}")},
        {.text = HOST("https://me:made-up-secret@a.test/")},
        {.secrets = {"made-up-secret@a.test"}},
        {.secrets = {"A=made-up-secret"}},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(setups); i++) {
        assert_null(try_load(setups[i], &error));
        assert_null(strstr(error.text, "made-up"));
    }
}

TEST(includes_may_meet_but_not_loop)
{
    write_text("base.yaml", "include: openai\n" SERVICE("deny: /base"));
    write_text("left.yaml",
               "include: [base.yaml, openai]\nservices: {s: {extend: true, deny: /left}}");
    assert_int_equal(symlink("base.yaml", "link.yaml"), 0);

    AUTO_CONFIG struct config *config =
        LOAD_CONFIG(.text = "include: [left.yaml, link.yaml]", .policies = {"base.yaml"});
    const struct policy *policy = config->policy;

    assert_int_equal(policy->services.count, 3);
    assert_int_equal(config->sandbox.policy_files.count, 3);
    assert_outcome(policy, "a.test/left", "denied_by_rule");
    assert_outcome(policy, "a.test/other", "allow");

    write_text("loop.yaml", "include: p.yaml");
    assert_refused("loop.yaml:1:10: including p.yaml makes a cycle", .text = "include: loop.yaml");
    assert_refused("p.yaml:1:10: cannot read", .text = "include: absent.yaml");
    assert_refused("--policy: cannot read absent.yaml", .policies = {"absent.yaml"});
    assert_refused("--policy-dir", .policies = {"./"});
    for (int i = 0; i <= POLICY_INCLUDES_MAX + 1; i++) {
        AUTO_FREE char *name = mem_format("deep%d.yaml", i);
        AUTO_FREE char *text = mem_format("include: deep%d.yaml", i + 1);

        write_text(name, text);
    }

    assert_refused("includes nest deeper", .policies = {"deep0.yaml"});
}

TEST(allow_options)
{
    AUTO_POLICY struct policy *policy =
        LOAD(.text = "services: {s: {hosts: [a.test, b.test], allow: /v1, deny: /no, credential: "
                     "{env: A}}}",
             .allows = {"s: get, post a.test/x/*", "s: PUT new.test", "HTTP://*.Wide.test:81"});

    assert_string_equal(judge(policy, "POST a.test/x/y").service->name, "s");
    assert_outcome(policy, "POST b.test/x/y", "request_not_allowed");
    assert_outcome(policy, "PUT new.test/any", "allow");
    assert_outcome(policy, "GET new.test/v1", "request_not_allowed");
    assert_outcome(policy, "PUT new.test/no", "denied_by_rule");
    assert_outcome(policy, "DELETE http://x.wide.test:81/y", "allow");

    assert_refused("--allow: there is no service 'opnai' to add to; did you mean 'openai'?",
                   .policies = {"openai"}, .allows = {"opnai: a.test"});
    assert_refused("with one host", .allows = {"GET /x"});
    assert_refused("with one host", .allows = {"a.test b.test"});
    assert_refused("no method or path", .allows = {"GET tls://a.test"});
    assert_refused("unencrypted", .policies = {"openai"}, .allows = {"openai: http://a.test"});
}

TEST(a_secret_follows_what_is_allowed_on_its_host)
{
    AUTO_POLICY struct policy *alone =
        LOAD(.secrets = {"A@a.test", "B@a.test", "A@https://b.test/"});
    AUTO_POLICY struct policy *narrowed =
        LOAD(.secrets = {"A@x.a.test"}, .allows = {"GET *.a.test/v1"});
    AUTO_POLICY struct policy *wild =
        LOAD(.secrets = {"A@*.a.test"}, .allows = {"GET x.a.test/v1"});

    assert_int_equal(judge(alone, "GET a.test/x").allowing.count, 2);
    assert_string_equal(judge(alone, "b.test").service->credentials.items[0].env, "A");
    assert_int_equal(judge(narrowed, "x.a.test/v1").allowing.count, 2);
    assert_int_equal(judge(narrowed, "y.a.test/v1").allowing.count, 1);
    assert_outcome(narrowed, "x.a.test/v2", "request_not_allowed");
    assert_outcome(wild, "x.a.test/v2", "request_not_allowed");
    assert_refused("anyone can", .secrets = {"A@*.com"});
    assert_refused("unencrypted", .secrets = {"A@http://a.test"});
    assert_refused("HOST has no path", .secrets = {"A@a.test/v1"});
}

TEST(the_hash_covers_includes_and_options)
{
    write_text("part.yaml", "name: a");

    AUTO_POLICY struct policy *first = LOAD(.text = "include: part.yaml");
    AUTO_POLICY struct policy *same = LOAD(.text = "include: part.yaml");
    AUTO_POLICY struct policy *wider = LOAD(.text = "include: part.yaml", .allows = {"a.test"});

    write_text("part.yaml", "name: b");

    AUTO_POLICY struct policy *edited = LOAD(.text = "include: part.yaml");

    assert_int_equal(slice_of(first->hash).len, 64);
    assert_string_equal(first->hash, same->hash);
    assert_string_not_equal(first->hash, wider->hash);
    assert_string_not_equal(first->hash, edited->hash);
}

TEST(every_preset_passes_its_own_tests_with_no_warning)
{
    assert_non_null(presets[0].name);
    for (const struct preset *preset = presets; preset->name; preset++) {
        /* These read the system's settings, so they are checked in the lab. */
        if (slice_contains(preset->text, S("{origin}")))
            continue;

        AUTO_POLICY struct policy *policy = LOAD(.policies = {preset->name});
        CLEANUP(warnings_free) struct warnings warnings = policy_warnings(policy);
        bool allows_nothing = slice_contains(preset->text, S("Allows nothing itself."));
        size_t allowed = 0;

        assert_string_equal(policy->name, preset->name);
        assert_int_equal(warnings.count, allows_nothing);
        FOR_EACH (test, policy->tests) {
            if (policy_decide_test(policy, &test->request).allow != test->expects_allow)
                fail_msg("%s", source_location_format(test->place).text);
            allowed += test->expects_allow;
        }
        assert_true((allowed > 0) != allows_nothing && allowed < policy->tests.count);
    }
    assert_refused("no preset 'antropic'; did you mean 'anthropic'?", .policies = {"antropic"});
}

TEST(risky_rules_earn_a_warning)
{
    static const char *const cases[][2] = {
        {HOST("*.github.io"), "anyone can get a name"},
        {HOST("tls://a.test"), "not inspected"},
        {RULE("GTE /x"), "not a known method"},
        {RULE("TRACE /x"), "always refused"},
        {SERVICE("deny: '/repos/{owner}'"), "no variables"},
        {CREDENTIAL("env: A"), "all that A can"},
        {SERVICE("deny: /x, credential: {env: A}, foreign_credentials: allow"), "stranger"},
        {SERVICE("allow_addresses: 127.0.0.1"), "loopback"},
        {"", "allows nothing"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_POLICY struct policy *policy = LOAD(.text = cases[i][0]);
        CLEANUP(warnings_free) struct warnings warnings = policy_warnings(policy);

        assert_int_equal(warnings.count, 1);
        assert_text_contains(warnings.items[0].text, cases[i][1]);
    }
    policy_free(LOAD(.secrets = {"A@*.internal", "A@*.example.com"}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_lands_where_it_should),
        cmocka_unit_test(a_mistake_is_named_with_its_place),
        cmocka_unit_test(bad_content_rules_are_refused),
        cmocka_unit_test(parts_that_conflict_are_refused),
        cmocka_unit_test(a_secret_pasted_by_mistake_is_not_repeated),
        cmocka_unit_test(includes_may_meet_but_not_loop),
        cmocka_unit_test(allow_options),
        cmocka_unit_test(a_secret_follows_what_is_allowed_on_its_host),
        cmocka_unit_test(the_hash_covers_includes_and_options),
        cmocka_unit_test(every_preset_passes_its_own_tests_with_no_warning),
        cmocka_unit_test(risky_rules_earn_a_warning),
    };

    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
