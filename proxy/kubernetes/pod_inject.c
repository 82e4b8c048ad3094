#include "kubernetes/pod_inject.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/bounds.h"
#include "kubernetes/pod_review.h"
#include "supervisor/workload_env.h"

/* The first ordinary user, whom most images that have one use. */
#define DEFAULT_USER "1000"

void injection_note(struct injection *injection, const struct tree *about, const char *format, ...)
{
    struct error note;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(note.text, sizeof(note.text), format, arguments);
    va_end(arguments);
    source_location_prefix(about->place, &note);
    strings_add(&injection->notes, note.text);
}

void injection_free(struct injection *injection)
{
    sidecar_free(&injection->sidecar);
    strings_free(&injection->variables);
    FOR_EACH (choice, injection->choices)
        strings_free(&choice->variables);
    free(injection->choices.items);
    strings_free(&injection->chosen);
    strings_free(&injection->notes);
}

/* What goes between the manifest's own value and ours, if the variable is a list. */
static const char *separator_of(const char *name)
{
    if (environment_joins(slice_of(name)))
        return " ";
    return strcasecmp(name, "no_proxy") == 0 ? "," : NULL;
}

static void set_variable(struct tree *env, const char *variable, struct injection *injection)
{
    AUTO_FREE char *name = slice_dup(variable_name(variable));
    AUTO_FREE char *ours = sidecar_escape(variable + strlen(name) + 1);
    const struct tree *old = tree_find_named(env, name);
    const char *own = tree_text(old, "value"), *separator = *own ? separator_of(name) : NULL;
    struct tree *item = tree_of("{name: , value: }");
    AUTO_BUF struct buf value = {0};

    if (separator)
        buf_add(&value, slice_of(own));
    else if (old && strcmp(own, ours) != 0)
        injection_note(injection, old, "%s now has keymoat's value", name);
    if (!separator || !strstr(own, ours))
        buf_format(&value, "%s%s", separator ? separator : "", ours);
    tree_set(item, "name", tree_new_string(slice_of(name)));
    tree_set(item, "value", tree_new_string(buf_slice(&value)));
    tree_put_named(env, item);
}

static void choose(struct tree *env, const char *variable, struct injection *injection)
{
    set_variable(env, variable, injection);
    if (!strings_contain(&injection->chosen, variable))
        strings_add(&injection->chosen, variable);
}

static void set_chosen(struct tree *env, const struct choice *choice, struct injection *injection)
{
    bool lacks_one = choice->is_needed;

    FOR_EACH (variable, choice->variables) {
        AUTO_FREE char *name = slice_dup(variable_name(*variable));

        if (tree_find_named(env, name)) {
            choose(env, *variable, injection);
            lacks_one = false;
        }
    }
    if (lacks_one)
        choose(env, choice->variables.items[0], injection);
}

static void set_variables(struct tree *env, struct injection *injection)
{
    FOR_EACH (variable, injection->variables)
        set_variable(env, *variable, injection);
    FOR_EACH (choice, injection->choices)
        set_chosen(env, choice, injection);
}

static void drop_capabilities(struct tree *container)
{
    tree_add_defaults(container, "securityContext:\n"
                                 "  allowPrivilegeEscalation: false\n"
                                 "  capabilities: {drop: [ALL]}");

    struct tree *dropped = tree_get(container, "securityContext.capabilities.drop");

    FOR_EACH (name, dropped->children)
        if (slice_equal((*name)->text, S("ALL")))
            return;
    tree_append(dropped, tree_of("ALL"));
}

/* The kubelet starts no image whose user is root or a name under `runAsNonRoot`, and a manifest
 * does not say what its image has. So unless it vouches for that, it gets a user. */
static void avoid_root(struct tree *container, const struct tree *spec, struct injection *injection)
{
    const struct tree *user = pod_setting(spec, container, "securityContext.runAsUser");

    if (pod_setting(spec, container, "securityContext.runAsNonRoot") ||
        (user && slice_equal(user->text, S("0"))))
        return;
    tree_add_defaults(container, "securityContext: {runAsNonRoot: true}");
    if (user)
        return;
    tree_add_defaults(container, "securityContext: {runAsUser: " DEFAULT_USER "}");
    if (!pod_setting(spec, container, "securityContext.runAsGroup"))
        tree_add_defaults(container, "securityContext: {runAsGroup: " DEFAULT_USER "}");
    injection_note(injection, container,
                   "the container '%.64s' will run as user " DEFAULT_USER
                   "; for another, set its securityContext.runAsUser",
                   tree_text(container, "name"));
}

static void inject_container(struct tree *container, const struct tree *spec,
                             struct injection *injection)
{
    drop_capabilities(container);
    if (!injection->sidecar.serves)
        avoid_root(container, spec, injection);
    tree_add_defaults(container, "{env: [], volumeMounts: []}");
    set_variables(tree_get(container, "env"), injection);
    tree_put_named(tree_get(container, "volumeMounts"),
                   tree_of("{name: " SIDECAR_EXPORT_VOLUME ", mountPath: " SIDECAR_EXPORT
                           ", readOnly: true}"));
}

static void add_pod_defaults(struct tree *spec, const struct injection *injection)
{
    tree_add_defaults(spec, "automountServiceAccountToken: false\n"
                            "securityContext:\n"
                            "  seccompProfile: {type: RuntimeDefault}");

    /* The gateway looks names up, and the fence drops queries. So a tool that ignores the proxy
     * would wait for a long time, where this makes it fail at once. */
    if (!injection->sidecar.serves && !tree_get(spec, "dnsPolicy") && !tree_get(spec, "dnsConfig"))
        tree_add_defaults(spec, "{dnsPolicy: None, dnsConfig: {nameservers: [127.0.0.1]}}");
}

bool pod_inject(struct tree *pod, struct injection *injection, struct error *error)
{
    struct tree *spec = tree_get(pod, "spec");

    injection->pods++;
    if (!pod_review_shape(spec, error) || !sidecar_add(spec, &injection->sidecar, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(container_lists); i++)
        injection->containers += tree_get(spec, container_lists[i])->children.count;
    if (injection->containers > MANIFEST_CONTAINERS_MAX)
        return source_location_error(spec->place, error,
                                     "the manifests have more than the limit of %d containers; "
                                     "give fewer at once",
                                     MANIFEST_CONTAINERS_MAX);
    add_pod_defaults(spec, injection);
    for (size_t i = 0; i < COUNT_OF(container_lists); i++)
        FOR_EACH_CHILD (container, tree_get(spec, container_lists[i]))
            if (!sidecar_is(*container))
                inject_container(*container, spec, injection);
    return pod_review(pod, injection, error);
}
