#include "policy/sandbox_settings.h"

static void fs_rules_free(struct fs_rules *rules)
{
    FOR_EACH (rule, *rules)
        free(rule->path);
    free(rules->items);
}

static void user_files_free(struct user_files *files)
{
    struct strings *lists[] = {&files->moved_by, &files->copy,       &files->instructions,
                               &files->above,    &files->settings,   &files->only,
                               &files->omit,     &files->by_project, &files->implied};

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strings_free(lists[i]);
    free(files->folder);
    free(files->set);
}

void sandbox_settings_free(struct sandbox_settings *settings)
{
    strings_free(&settings->variables.allow);
    strings_free(&settings->variables.set);
    strings_free(&settings->agents.names);
    strings_free(&settings->agents.login);
    strings_free(&settings->agents.files);
    FOR_EACH (file, settings->home_files) {
        free(file->path);
        free(file->with);
        free(file->text);
    }
    free(settings->home_files.items);
    FOR_EACH (files, settings->user_files)
        user_files_free(files);
    free(settings->user_files.items);
    strings_free(&settings->superseded);
    fs_rules_free(&settings->fs.allow);
    fs_rules_free(&settings->fs.deny);
    strings_free(&settings->published);
    FOR_EACH (host, settings->ssh_hosts)
        free(host->user);
    free(settings->ssh_hosts.items);
    strings_free(&settings->policy_files);
    strings_free(&settings->files_with_passwords);
}
