/* The calls by which the workload makes, writes or removes a file, and which init hears of. */
#include <fcntl.h>

#include "confine/seccomp_programs.h"
#include "seccomp_rules/rules.h"

static const struct {
    const char *name;
    struct seccomp_form form;
} calls[] = {
    {"openat", {.kind = NOTIFIED_OPEN, .folder = 1, .path = 2, .flags = 3}},
    {"open", {.kind = NOTIFIED_OPEN, .path = 1, .flags = 2}},
    {"creat", {.kind = NOTIFIED_OPEN, .path = 1, .implied_flags = O_WRONLY | O_CREAT}},
    {"truncate", {.kind = NOTIFIED_OPEN, .path = 1, .implied_flags = O_WRONLY}},
    {"truncate64", {.kind = NOTIFIED_OPEN, .path = 1, .implied_flags = O_WRONLY}},
    {"openat2", {.kind = NOTIFIED_OPEN_HOW, .folder = 1, .path = 2, .flags = 3}},
    {"mkdir", {.kind = NOTIFIED_MAKE, .path = 1}},
    {"mkdirat", {.kind = NOTIFIED_MAKE, .folder = 1, .path = 2}},
    {"mknod", {.kind = NOTIFIED_MAKE, .path = 1}},
    {"mknodat", {.kind = NOTIFIED_MAKE, .folder = 1, .path = 2}},
    {"symlink", {.kind = NOTIFIED_MAKE, .path = 2}},
    {"symlinkat", {.kind = NOTIFIED_MAKE, .folder = 2, .path = 3}},
    {"link", {.kind = NOTIFIED_LINK, .source_path = 1, .path = 2}},
    {"linkat",
     {.kind = NOTIFIED_LINK,
      .source_folder = 1,
      .source_path = 2,
      .folder = 3,
      .path = 4,
      .flags = 5}},
    {"rename", {.kind = NOTIFIED_RENAME, .source_path = 1, .path = 2}},
    {"renameat",
     {.kind = NOTIFIED_RENAME, .source_folder = 1, .source_path = 2, .folder = 3, .path = 4}},
    {"renameat2",
     {.kind = NOTIFIED_RENAME,
      .source_folder = 1,
      .source_path = 2,
      .folder = 3,
      .path = 4,
      .flags = 5}},
    {"unlink", {.kind = NOTIFIED_REMOVE, .path = 1}},
    {"unlinkat", {.kind = NOTIFIED_REMOVE, .folder = 1, .path = 2, .flags = 3}},
    {"rmdir", {.kind = NOTIFIED_REMOVE, .path = 1, .implied_flags = AT_REMOVEDIR}},
};

static bool add_rules(scmp_filter_ctx filter, int number, const struct seccomp_form *form)
{
    static const unsigned writing_flags[] = {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC};

    if (form->kind != NOTIFIED_OPEN || !form->flags)
        return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, number, 0) == 0;
    for (size_t i = 0; i < COUNT_OF(writing_flags); i++)
        if (seccomp_rule_add(filter, SCMP_ACT_NOTIFY, number, 1,
                             SCMP_CMP(form->flags - 1U, SCMP_CMP_MASKED_EQ, writing_flags[i],
                                      writing_flags[i])) != 0)
            return false;
    return true;
}

bool rules_add_listener(scmp_filter_ctx filter)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (!add_rules(filter, seccomp_syscall_resolve_name(calls[i].name), &calls[i].form))
            return false;
    return true;
}

void rules_print_notified(uint32_t abi)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        const struct seccomp_form *form = &calls[i].form;
        int number = seccomp_syscall_resolve_name_arch(abi, calls[i].name);

        /* The kernel tells x32 from x86-64 only by a bit in the number. */
        if (number >= 0)
            printf("    {%#x, %d, {%u, %u, %u, %u, %u, %u, %#x}}, /* %s */\n",
                   abi == SCMP_ARCH_X32 ? SCMP_ARCH_X86_64 : abi, number, form->kind, form->folder,
                   form->path, form->flags, form->source_folder, form->source_path,
                   form->implied_flags, calls[i].name);
    }
}
