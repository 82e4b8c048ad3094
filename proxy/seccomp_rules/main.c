/* A program that the build runs. It compiles the filters with libseccomp, and prints the C source
 * of what confine/seccomp_programs.h declares. */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <stdlib.h>

#include "seccomp_rules/rules.h"

enum {
    API_WITH_NOTIFICATION = 5,
    OPTIMIZE_AS_TREE = 2,
};

static const struct filter {
    const char *name;
    bool (*add_rules)(scmp_filter_ctx filter);
    uint32_t otherwise;
    bool has_other_abis;
} filters[] = {
    {"worker", rules_add_worker, SCMP_ACT_ERRNO(ENOSYS), false},
    {"workload", rules_add_workload, SCMP_ACT_ALLOW, true},
    {"affinity", rules_add_affinity, SCMP_ACT_ALLOW, true},
    {"listener", rules_add_listener, SCMP_ACT_ALLOW, true},
};

/* The ABIs that a workload can switch to. A call by any that a filter lacks kills the process. */
static const struct {
    uint32_t native, other;
} other_abis[] = {
    {SCMP_ARCH_X86_64, SCMP_ARCH_X86},  {SCMP_ARCH_X86_64, SCMP_ARCH_X32},
    {SCMP_ARCH_AARCH64, SCMP_ARCH_ARM}, {SCMP_ARCH_S390X, SCMP_ARCH_S390},
    {SCMP_ARCH_PPC64, SCMP_ARCH_PPC},
};

static bool add_other_abis(scmp_filter_ctx context)
{
    for (size_t i = 0; i < COUNT_OF(other_abis); i++)
        if (other_abis[i].native == seccomp_arch_native() &&
            seccomp_arch_add(context, other_abis[i].other) != 0)
            return false;
    return true;
}

/* A tree loads sooner than a list, since the kernel tries a new filter on every call's number. */
static bool compile(const struct filter *filter, FILE *out)
{
    scmp_filter_ctx context = seccomp_init(filter->otherwise);
    bool is_compiled =
        context && seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0 &&
        seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, OPTIMIZE_AS_TREE) == 0 &&
        (!filter->has_other_abis || add_other_abis(context)) && filter->add_rules(context) &&
        seccomp_export_bpf(context, fileno(out)) == 0;

    seccomp_release(context);
    return is_compiled;
}

static void print_program(const struct filter *filter)
{
    FILE *code = tmpfile();
    unsigned count = 0;

    if (!code || !compile(filter, code) || fseek(code, 0, SEEK_SET) != 0)
        errx(EXIT_FAILURE, "cannot compile the %s filter", filter->name);
    printf("\nstatic const struct sock_filter %s[] = {\n", filter->name);
    for (struct sock_filter step; fread(&step, sizeof(step), 1, code) == 1; count++)
        printf("    {%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
    printf("};\nconst struct sock_fprog seccomp_%s_program = {%u, (struct sock_filter *)%s};\n",
           filter->name, count, filter->name);
    fclose(code);
}

int main(void)
{
    /* libseccomp would otherwise offer only what the build machine's kernel has. */
    if (seccomp_api_set(API_WITH_NOTIFICATION) != 0)
        errx(EXIT_FAILURE, "libseccomp is too old");
    puts("#include \"confine/seccomp_programs.h\"");
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        print_program(&filters[i]);
    puts("\nconst struct seccomp_notified seccomp_notified_calls[] = {");
    rules_print_notified(seccomp_arch_native());
    for (size_t i = 0; i < COUNT_OF(other_abis); i++)
        if (other_abis[i].native == seccomp_arch_native())
            rules_print_notified(other_abis[i].other);
    puts("    {0},\n};");
    return fclose(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
