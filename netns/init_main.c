/* Init as a program of its own, which links only what it calls. See image.h. */
#include "base/status.h"
#include "netns/init.h"

int main(int argc, char **argv)
{
    if (init_is_wanted(argc, argv))
        init_main(argv);
    return STATUS_RUN_FAILED;
}
