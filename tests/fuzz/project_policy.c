/* A project's keymoat.yaml, and the files that `keymoat init` reads. The input is taken for each in
 * turn. What is shown of a policy must be printable, a saved rule must be saved once, and a draft
 * must load, with all of its lines turned on.
 *
 * Seeds: docs/projects docs/policy tests/e2e/test_project_policy tests/e2e/test_init
 * Seeds: tests/unit/project_policy/
 * Words: proxy/project_policy/ proxy/config/keys_ */
#include "project_policy/describe.h"
#include "project_policy/edit.h"
#include "project_policy/hosts.h"
#include "project_policy/read.h"
#include "tests/fuzz/fuzz.h"

/* Whether it loads. */
static bool check_review(struct slice text)
{
    AUTO_PROJECT_FILES struct project_files files = {.folder = mem_strdup("/absent")};
    AUTO_BUF struct buf shown = {0};
    struct error error;

    VEC_PUSH(files, (struct project_file){.name = mem_strdup(PROJECT_POLICY_NAME)});
    buf_add(&files.items->content, text);

    AUTO_CONFIG struct config *config = project_policy_review(&files, &error);

    if (config)
        project_policy_describe(&shown, &files, config);
    for (struct slice rest = buf_slice(&shown), line; slice_split(&rest, '\n', &line);)
        CHECK(is_printable(line));
    return config != NULL;
}

static void check_edit(struct slice text, struct slice rule)
{
    AUTO_BUF struct buf once = {0}, twice = {0};
    struct error error;

    if (policy_edit_add_allow(&once, text, "p", rule, &error))
        CHECK(policy_edit_add_allow(&twice, buf_slice(&once), "p", rule, &error) &&
              same(&once, &twice));
}

static void check_draft(struct slice text)
{
    CLEANUP(draft_free) struct policy_draft draft = {0};
    AUTO_BUF struct buf written = {0};

    hosts_from_dotenv(&draft, ".env", text, true);
    (void)!hosts_from_compose(&draft, "compose.yaml", text, &(struct error){0});
    hosts_from_lock_file(&draft, "a.lock", text, "*");
    hosts_from_remote(&draft, text);
    FOR_EACH (line, draft) {
        CHECK(is_printable(slice_of(line->value)) && is_printable(slice_of(line->origin)));
        CHECK(!strchr(line->value, '#') && line->is_on == (line->key == DRAFT_INCLUDE));
        line->is_on = true;
    }
    draft_write(&draft, &written);
    if (draft.count == 1) /* Two lines may claim one port in different ways. */
        CHECK(check_review(buf_slice(&written)));
}

FUZZ(input)
{
    struct slice rest = input, first_line;

    slice_split(&rest, '\n', &first_line);
    check_review(input);
    check_edit(input, S("GET a.test"));
    check_edit(rest, first_line);
    check_draft(input);
}
