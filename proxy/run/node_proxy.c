#include "run/node_proxy.h"

#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/mem.h"
#include "base/spawn.h"

enum {
    NODE_BAD_OPTION = 9 /* its exit status */
};

static const char module[] =
    "// Leads the fetch of an older Node to the proxy that https_proxy names.\n"
    "const key = Symbol.for('undici.globalDispatcher.1'), original = globalThis.fetch;\n"
    "function connect({ hostname, port, protocol, servername }, done) {\n"
    "  const host = hostname.replace(/^\\[|\\]$/g, ''), secure = protocol === 'https:';\n"
    "  port = Number(port) || (secure ? 443 : 80);\n"
    "  let pending = true;\n"
    "  const end = (error, socket) => pending && (pending = false, done(error, socket));\n"
    "  const use = (socket) => {\n"
    "    if (!secure) return end(null, socket);\n"
    "    const inner = require('tls').connect({ socket, host, servername: servername || '' });\n"
    "    inner.once('secureConnect', () => end(null, inner)).on('error', end);\n"
    "  };\n"
    "  if (['localhost', '127.0.0.1', '::1'].includes(host)) {\n"
    "    const socket = require('net').connect(port, host, () => use(socket));\n"
    "    return socket.on('error', end);\n"
    "  }\n"
    "  const path = `${host.includes(':') ? `[${host}]` : host}:${port}`;\n"
    "  const options = { method: 'CONNECT', path, headers: { host: path }, agent: false };\n"
    "  require('http').request(process.env.https_proxy, options).on('connect', (reply, socket) => "
    "{\n"
    "    if (reply.statusCode === 200) return use(socket);\n"
    "    socket.destroy();\n"
    "    end(new Error(reply.statusMessage));\n"
    "  }).on('error', end).end();\n"
    "}\n"
    "if (original && process.env.https_proxy) {\n"
    "  let isLed = false;\n"
    "  globalThis.fetch = function fetch(...given) {\n"
    "    if (!isLed) {\n"
    "      isLed = true;\n"
    "      new Headers(); // which loads the dispatcher\n"
    "      const Agent = globalThis[key]?.constructor;\n"
    "      if (Agent?.name === 'Agent') globalThis[key] = new Agent({ connect });\n"
    "    }\n"
    "    return original(...given);\n"
    "  };\n"
    "}\n";

bool node_proxy_write(const char *folder, struct error *error)
{
    AUTO_FREE char *path = mem_format("%s/" NODE_PROXY_PRELOAD, folder);

    return file_replace(path, slice_of(module), 0644, error);
}

static bool is_needed(void)
{
    const struct spawn trial = {
        .path = "/usr/bin/env",
        .arguments = (char *const[]){(char[]){"env"}, (char[]){"node"}, (char[]){"--use-env-proxy"},
                                     (char[]){"--version"}, NULL},
        .environment = environ,
        .output_max = KIB,
        .timeout_ms = NODE_TRIAL_MS,
        .cancel_fd = -1,
        .folder = ".", /* where a version manager looks */
    };
    AUTO_BUF struct buf version = {0};
    struct error ignored;

    return spawn_run(&trial, &version, &ignored) == NODE_BAD_OPTION;
}

void node_proxy_apply(const char *folder)
{
    const char *outer = getenv("NODE_OPTIONS");
    AUTO_FREE char *options = mem_format("--require=\"%s/" NODE_PROXY_PRELOAD "\"%s%s", folder,
                                         outer ? " " : "", outer ? outer : "");

    if (is_needed() && setenv("NODE_OPTIONS", options, true) != 0)
        mem_fail();
}
