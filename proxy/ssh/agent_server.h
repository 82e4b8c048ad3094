/* One connection of the workload's to keymoat's SSH agent. */
#pragma once

#include "audit/log.h"
#include "ssh/signer.h"

/* Answer until the client leaves, or passes a limit. It waits, and so runs in a child. */
void agent_server_run(int client, struct signer *signer, struct audit_log *log);
