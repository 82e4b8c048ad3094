/* keymoat inject: add keymoat to the pods in Kubernetes manifests. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/print.h"
#include "cli/command.h"
#include "creds/binding.h"
#include "creds/placeholder.h"
#include "kubernetes/manifests.h"
#include "policy/session_reference.h"
#include "run/proxy_settings.h"
#include "supervisor/export_env.h"

static bool check_options(const struct arguments *arguments, struct error *error)
{
    if (arguments->operands.count || isatty(STDIN_FILENO))
        return error_set(error, "inject reads manifests on standard input: %s",
                         command_inject.example);
    if (arguments->image && (!*arguments->image || strpbrk(arguments->image, " \t\r\n")))
        return error_set(error, "--image takes a name, such as registry.example.com/keymoat:1.0");
    return true;
}

/* The policy is the pod's, so this machine's home, tools and variables must not shape it. */
static struct config *load_policy(const struct arguments *arguments, struct error *error)
{
    struct policy_options options = arguments->policy;

    options.is_elsewhere = options.has_no_ssh_agent = true;
    if (clearenv() != 0 || setenv("HOME", "/nonexistent", true) != 0 ||
        setenv("PATH", "/nonexistent", true) != 0)
        mem_fail();
    return config_load(&options, error);
}

static bool has_credential(const struct policy *policy, const char *variable)
{
    FOR_EACH (service, policy->services)
        FOR_EACH (credential, (*service)->credentials)
            if (credential->env && strcmp(credential->env, variable) == 0)
                return true;
    return false;
}

/* Only the server knows which optional secrets it has. One that the policy gives a file is taken
 * to be there. */
static bool is_expected(const struct credential *credential, const struct strings *chosen)
{
    return !credential->optional || strings_contain(chosen, credential->env) ||
           (credential->sources.count && source_is_file(credential->sources.items));
}

/* Nobody can log in from a pod, so a service that would fall back on that needs a key. */
static bool needs_credential(const struct service *service)
{
    FOR_EACH (credential, service->credentials)
        if (credential->type == CREDENTIAL_LOGIN)
            return true;
    return service->requires_credential || service->expects_credential;
}

static void add_bindings(struct keyring *keyring, const struct service *service,
                         const struct strings *chosen, struct injection *injection)
{
    struct choice choice = {.is_needed = needs_credential(service)};

    FOR_EACH (credential, service->credentials) {
        if (!credential->env || credential->type == CREDENTIAL_LOGIN)
            continue;

        AUTO_FREE char *placeholder = placeholder_fixed(credential);

        if (is_expected(credential, chosen) ||
            (choice.is_needed && service->credentials.count == 1)) {
            choice.is_needed = false;
            keyring_add(keyring, (struct binding){.service = service,
                                                  .credential = credential,
                                                  .placeholder = STEAL(placeholder)});
        } else {
            VEC_PUSH(choice.variables, mem_format("%s=%s", credential->env, placeholder));
        }
    }
    if (choice.variables.count)
        VEC_PUSH(injection->choices, choice);
}

/* Only the gateway knows a session's values. */
static void add_if_known(struct strings *variables, const char *variable)
{
    if (session_is_referred_to(slice_of(variable)))
        print_line(PRINT_NOTICE,
                   "%.*s depends on the session, and is left out; for it, put " SIDECAR_EXPORT
                   "/enter before the command",
                   SLICE_ARG(variable_name(variable)));
    else
        strings_add(variables, variable);
}

/* What the sidecar will export, from a tenant that has placeholders and no secrets. */
static bool list_variables(const struct arguments *arguments, struct injection *injection,
                           struct error *error)
{
    AUTO_TENANT struct tenant *tenant = NEW(struct tenant);
    CLEANUP(strings_free) struct strings exported = {0};

    if (!(tenant->config = load_policy(arguments, error)))
        return false;
    tenant->policy = tenant->config->policy;
    FOR_EACH (name, arguments->credentials)
        if (!has_credential(tenant->policy, *name))
            return error_set(error, "--credential %s: no policy of -p has such a credential",
                             *name);
    tenant->keyring = NEW(struct keyring);
    tenant->keyring->policy = tenant->policy;
    FOR_EACH (service, tenant->policy->services)
        add_bindings(tenant->keyring, *service, &arguments->credentials, injection);
    if (!arguments->pod) {
        const struct address loopback = address_loopback(AF_INET);

        proxy_settings_add(tenant, SIDECAR_EXPORT,
                           &(struct endpoint){.scheme = SCHEME_TCP,
                                              .host = hostname_of_address(&loopback),
                                              .port = SIDECAR_PROXY_PORT});
    }
    if (!export_list_variables(tenant, SIDECAR_EXPORT, &exported, error))
        return false;
    FOR_EACH (variable, exported)
        add_if_known(&injection->variables, *variable);
    return true;
}

static void pass_on(struct sidecar *sidecar, const char *option, const struct strings *values)
{
    FOR_EACH (value, *values)
        VEC_PUSH(sidecar->arguments, mem_format("--%s=%s", option, *value));
}

static void pass_on_file(struct sidecar *sidecar, const char *path)
{
    const char *slash = strrchr(path, '/');

    sidecar->has_policy_files = true;
    VEC_PUSH(sidecar->arguments,
             mem_format("--policy=" SIDECAR_POLICIES "/%s", slash ? slash + 1 : path));
}

/* The sidecar finds each file by its last name in a ConfigMap. */
static void pass_on_policy(struct sidecar *sidecar, const struct policy_options *options)
{
    FOR_EACH (policy, options->policies) {
        if (!config_names_file(*policy))
            VEC_PUSH(sidecar->arguments, mem_format("--policy=%s", *policy));
        else
            pass_on_file(sidecar, *policy);
    }
    pass_on(sidecar, "allow", &options->allows);
    pass_on(sidecar, "secret", &options->secrets);
    pass_on(sidecar, "push", &options->pushes);
    if (!sidecar->arguments.count)
        pass_on_file(sidecar, "policy.yaml");
}

static bool read_input(struct buf *input, struct error *error)
{
    if (fd_read_all(STDIN_FILENO, MANIFEST_BYTES_MAX, input))
        return true;
    if (errno != EFBIG)
        return error_errno(error, "cannot read standard input");
    return error_set(error,
                     "the manifests are larger than the limit of %zu MiB; give fewer at once",
                     MANIFEST_BYTES_MAX / MIB);
}

static void print_left_out(const struct injection *injection)
{
    CLEANUP(strings_free) struct strings names = {0};
    AUTO_BUF struct buf list = {0};

    FOR_EACH (choice, injection->choices) {
        FOR_EACH (variable, choice->variables) {
            struct slice name = variable_name(*variable);

            if (variables_find(&injection->variables, name) ||
                variables_find(&injection->chosen, name) || variables_find(&names, name))
                continue;
            strings_add(&names, *variable);
            buf_format(&list, " --credential %.*s", SLICE_ARG(name));
        }
    }
    if (names.count)
        print_line(PRINT_NOTICE,
                   "optional credentials are left out; if keymoat has their secrets, add%s",
                   buf_string(&list));
}

static void print_notes(const struct arguments *arguments, const struct injection *injection)
{
    const struct policy_options *policy = &arguments->policy;

    FOR_EACH (note, injection->notes)
        print_line(PRINT_NOTICE, "%s", *note);
    if (!injection->pods) {
        print_line(PRINT_NOTICE, "there is no pod in standard input, so nothing has changed");
        return;
    }
    if (!policy->policies.count && !policy->secrets.count && !policy->allows.count)
        print_line(PRINT_NOTICE,
                   "the pods get no placeholders; for those, name their policy with -p");
    print_left_out(injection);
}

/* Nothing is printed until all is done, so that a pipe to kubectl applies all or nothing. */
static int inject(const struct arguments *arguments)
{
    CLEANUP(injection_free)
    struct injection injection = {
        .sidecar = {.serves = arguments->pod,
                    .image = arguments->image ? arguments->image : "keymoat"},
        .keeps_secrets = arguments->keep_secrets,
    };
    AUTO_BUF struct buf input = {0}, output = {0};
    struct error error;

    if (arguments->pod)
        pass_on_policy(&injection.sidecar, &arguments->policy);
    if (!check_options(arguments, &error) || !list_variables(arguments, &injection, &error) ||
        !read_input(&input, &error) ||
        !manifests_inject(buf_slice(&input), &injection, &output, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }
    print_notes(arguments, &injection);
    fputs(buf_string(&output), stdout);
    return EXIT_SUCCESS;
}

static const struct option_spec inject_option_specs[] = {
    {"image", 0, OPTION_VALUE, ARGUMENT(image), "NAME", "keymoat's image (default: keymoat)"},
    {"pod", 0, OPTION_FLAG, ARGUMENT(pod), NULL,
     "give each pod its own server, with NET_ADMIN, and not a way to the gateway"},
    {"credential", 0, OPTION_REPEATED, ARGUMENT(credentials), "VAR",
     "set the placeholder of this optional credential too"},
    {"keep-secrets", 0, OPTION_FLAG, ARGUMENT(keep_secrets), NULL,
     "let the workload keep the Secrets and tokens that its manifest gives it"},
    {0},
};

const struct command command_inject = {
    .name = "inject",
    .operands = "",
    .summary = "Add keymoat to the Kubernetes manifests on standard input",
    .example = "keymoat inject -p anthropic < job.yaml | kubectl apply -f -",
    .options = {policy_option_specs, inject_option_specs},
    .usage_status = STATUS_USAGE,
    .run = inject,
};
