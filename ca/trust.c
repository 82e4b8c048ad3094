/* Trust is given in two ways, by files at the usual paths and by variables, because some clients
 * ignore the variables and others bring their own roots. The system's stores are handled as bytes:
 * parsing one would take longer than all the rest of start-up. */
#include "ca/trust.h"

#include <glob.h>
#include <openssl/pem.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir_walk.h"
#include "base/encode.h"
#include "base/file.h"
#include "base/path.h"
#include "ca/java_keystore.h"
#include "ca/nss_database.h"

#define ROOT_NAME     "ca.pem"
#define BUNDLE_NAME   "bundle.pem"
#define KEYSTORE_NAME "cacerts"
#define FIREFOX_NAME  "firefox-policies.json"
#define POLICY_NAME   "zz-keymoat.json" /* of the files that set one policy, the last wins */

/* These lists are patterns for glob(). Most systems link several of these to one file. */
const char *const trust_bundle_paths[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Alpine, Arch */
    "/etc/pki/tls/certs/ca-bundle.crt",                  /* Red Hat */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Red Hat */
    "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    "/etc/ssl/cert.pem",                                 /* Alpine */
    NULL,
};

static const char *const hashed_folder_patterns[] = {
    "/etc/ssl/certs",
    "/etc/pki/tls/certs",               /* Red Hat */
    "/var/lib/ca-certificates/openssl", /* SUSE */
    NULL,
};

static const char *const keystore_patterns[] = {
    "/etc/ssl/certs/java/cacerts",           /* Debian, Alpine */
    "/etc/pki/java/cacerts",                 /* Red Hat */
    "/var/lib/ca-certificates/java-cacerts", /* SUSE */
    "/usr/lib/jvm/*/lib/security/cacerts",   /* a JDK that brings its own */
    NULL,
};

/* Below the home: the JDKs of version managers, IntelliJ and Gradle. */
#define HOME_KEYSTORES                                                                       \
    "{{.asdf,.local/share/mise}/installs/java,.sdkman/candidates/java,.jenv/versions,.jdks," \
    ".gradle/jdks}/*/{,jre/}lib/security/cacerts"

/* Chromium and its kin read neither bundles nor variables, but take roots from managed policy. */
static const struct browser {
    const char *installed; /* a folder that shows it to be installed */
    const char *parent;    /* it must exist too: making it would mean mirroring all of /etc */
    const char *policies;
} browsers[] = {
    {"/etc/chromium", "/etc/chromium", "policies"},
    {"/opt/google/chrome", "/etc/opt", "chrome/policies"},
};

/* Each of these replaces a client's roots, so it names the whole bundle. */
static const char *const bundle_variables[] = {
    "SSL_CERT_FILE",     "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",    "CARGO_HTTP_CAINFO",  "AWS_CA_BUNDLE",
    "PIP_CERT",          "DENO_CERT",          "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "NIX_SSL_CERT_FILE", "MAMBA_SSL_VERIFY",
};

/* Add what `path` leads to, if it is new and of the given type. Covering that covers each link. */
static void add_resolved(struct strings *found, const char *path, mode_t type)
{
    AUTO_FREE char *real = path_real(path);
    struct stat info;

    if (real && !strings_contain(found, real) && stat(real, &info) == 0 &&
        (info.st_mode & S_IFMT) == type && access(real, R_OK) == 0)
        strings_add(found, real);
}

static struct strings find(const char *root, const char *const *patterns, mode_t type)
{
    struct strings found = {0};

    for (; *patterns; patterns++) {
        AUTO_FREE char *pattern = mem_format("%s%s", root, *patterns);
        glob_t matches = {0};

        if (glob(pattern, 0, NULL, &matches) == 0)
            for (size_t i = 0; i < matches.gl_pathc; i++)
                add_resolved(&found, matches.gl_pathv[i], type);
        globfree(&matches);
    }
    return found;
}

/* Takes `content`, and returns what is valid for as long as `trust` is. */
static struct slice keep(struct trust *trust, struct buf *content)
{
    VEC_PUSH(trust->contents, *content);
    *content = (struct buf){0};
    return buf_slice(&trust->contents.items[trust->contents.count - 1]);
}

/* Takes `path`. */
static void add_file(struct trust *trust, char *path, struct slice kept)
{
    VEC_PUSH(trust->files, (struct trust_file){path, kept});
}

void trust_add_pem(struct buf *out, X509 *certificate)
{
    BIO *memory = mem_must(BIO_new(BIO_s_mem()));
    char *text = NULL;
    long len = PEM_write_bio_X509(memory, certificate) ? BIO_get_mem_data(memory, &text) : 0;

    buf_add(out, (struct slice){mem_must(text), (size_t)len});
    BIO_free(memory);
}

void trust_add_roots(struct buf *out, const struct authority *authority)
{
    for (int i = 0; i < sk_X509_num(authority_roots(authority)); i++)
        trust_add_pem(out, sk_X509_value(authority_roots(authority), i));
}

/* Cover each of the system's bundles, and leave the first of them in `bundle`. */
static bool add_bundles(struct trust *trust, const char *root, struct slice pem,
                        struct slice *bundle, struct error *error)
{
    CLEANUP(strings_free) struct strings paths = find(root, trust_bundle_paths, S_IFREG);

    *bundle = pem;
    FOR_EACH (path, paths) {
        AUTO_BUF struct buf content = {0};

        if (!file_read(*path, TRUST_STORE_MAX, &content, error))
            return false;
        if (buf_len(&content) && !slice_ends(buf_slice(&content), S("\n")))
            buf_add_byte(&content, '\n');
        buf_add(&content, pem);

        struct slice kept = keep(trust, &content);

        add_file(trust, mem_strdup(*path), kept);
        if (path == paths.items)
            *bundle = kept;
    }
    if (!paths.count)
        add_file(trust, mem_format("%s%s", root, trust_bundle_paths[0]), pem);
    return true;
}

static bool is_taken(const struct trust *trust, const char *path)
{
    FOR_EACH (file, trust->files)
        if (strcmp(file->path, path) == 0)
            return true;
    return access(path, F_OK) == 0;
}

/* OpenSSL looks for a root at HASH.0, HASH.1 and so on, until one is missing. */
static void add_hash_links(struct trust *trust, const char *root, X509 *certificate)
{
    CLEANUP(strings_free) struct strings folders = find(root, hashed_folder_patterns, S_IFDIR);
    unsigned long hash = X509_subject_name_hash(certificate);
    struct buf text = {0};

    trust_add_pem(&text, certificate);

    struct slice pem = keep(trust, &text);

    FOR_EACH (folder, folders) {
        char *path = NULL;
        unsigned index = 0;

        do {
            free(path);
            path = mem_format("%s/%08lx.%u", *folder, hash, index++);
        } while (is_taken(trust, path));
        add_file(trust, path, pem);
    }
}

static void add_own_keystores(struct strings *paths, const char *root, const char *variable,
                              const char *pattern)
{
    const char *value = getenv(variable);
    AUTO_FREE char *folder = value ? mem_format("%s%s", root, value) : NULL;
    CLEANUP(strings_free) struct strings found = {0};

    if (folder)
        found = dir_match(folder, pattern);
    FOR_EACH (path, found)
        add_resolved(paths, *path, S_IFREG);
}

/* Extend the system's keystore where it is a JKS file. Otherwise make one from the bundle. */
static bool add_keystores(struct trust *trust, const char *root, struct slice pem,
                          struct slice bundle, struct slice *keystore, struct error *error)
{
    CLEANUP(strings_free) struct strings paths = find(root, keystore_patterns, S_IFREG);
    AUTO_BUF struct buf store = {0};

    add_own_keystores(&paths, root, "JAVA_HOME", "{,jre/}lib/security/cacerts");
    add_own_keystores(&paths, root, "HOME", HOME_KEYSTORES);
    if (paths.count && !file_read(paths.items[0], TRUST_STORE_MAX, &store, error))
        return false;
    if (!java_keystore_is_jks(buf_slice(&store)))
        buf_clear(&store);
    if (!java_keystore_extend(&store, buf_len(&store) ? pem : bundle))
        return error_set(error, "cannot make a Java keystore: OpenSSL's configuration must allow "
                                "SHA-1 as a checksum");
    *keystore = keep(trust, &store);
    FOR_EACH (path, paths)
        add_file(trust, mem_strdup(*path), *keystore);
    return true;
}

/* A file can be added only where the nearest folder that exists can be listed, and so mirrored. */
static bool can_add_file(const char *path)
{
    AUTO_FREE char *folder = mem_strdup(path);

    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (access(folder, F_OK) == 0)
            return access(folder, R_OK | X_OK) == 0;
    }
    return false;
}

static void add_browser_policies(struct trust *trust, const char *root, const STACK_OF(X509) *roots)
{
    AUTO_BUF struct buf policy = {0};

    for (int i = 0; i < sk_X509_num(roots); i++) {
        unsigned char *der = NULL;
        int len = i2d_X509(sk_X509_value(roots, i), &der);

        buf_add(&policy, i ? S("\", \"") : S("{\"CACertificates\": [\""));
        encode_base64(&policy, (struct slice){mem_must(der), (size_t)len});
        OPENSSL_free(der);
    }
    buf_add(&policy, S("\"]}\n"));

    struct slice kept = keep(trust, &policy);

    for (size_t i = 0; i < COUNT_OF(browsers); i++) {
        AUTO_FREE char *installed = mem_format("%s%s", root, browsers[i].installed);
        AUTO_FREE char *parent = mem_format("%s%s", root, browsers[i].parent);
        AUTO_FREE char *path =
            mem_format("%s/%s/managed/" POLICY_NAME, parent, browsers[i].policies);

        if (access(installed, F_OK) == 0 && access(parent, F_OK) == 0 && can_add_file(path))
            add_file(trust, mem_strdup(path), kept);
    }
}

static void list_variables(const char *folder, struct strings *variables)
{
    for (size_t i = 0; i < COUNT_OF(bundle_variables); i++)
        VEC_PUSH(*variables, mem_format("%s=%s/" BUNDLE_NAME, bundle_variables[i], folder));
    VEC_PUSH(*variables, mem_format("NODE_EXTRA_CA_CERTS=%s/" ROOT_NAME, folder));
}

/* For agents that start their tools without any variable that has CERT in its name, but keep
 * NODE_OPTIONS. Node's own options for roots belong to the whole process, and a worker thread that
 * finds one in NODE_OPTIONS may refuse to start. A module to preload is allowed there. */
static void add_node_preload(struct trust *trust, const char *folder)
{
    static const char module[] =
        "// Makes Node trust keymoat's CA where NODE_EXTRA_CA_CERTS does not name it.\n"
        "const file = __dirname + '/" ROOT_NAME "';\n"
        "if (process.env.NODE_EXTRA_CA_CERTS !== file && process.versions.openssl) {\n"
        "  const tls = require('tls'), create = tls.createSecureContext;\n"
        "  const root = require('fs').readFileSync(file);\n"
        "  tls.createSecureContext = function createSecureContext(options) {\n"
        "    const made = create.apply(this, arguments);\n"
        "    if (!(options && options.ca)) made.context.addCACert(root);\n"
        "    return made;\n"
        "  };\n"
        "}\n";

    add_file(trust, mem_format("%s/" TRUST_NODE_PRELOAD, folder), slice_of(module));
}

/* Browsers that a test tool has downloaded are not known to be installed, and the headless shell
 * reads no policy. Playwright's Firefox reads one from where a variable says, and takes only the
 * first root of each file. */
static void add_test_browsers(struct trust *trust, const char *folder, const STACK_OF(X509) *roots)
{
    AUTO_BUF struct buf database = {0}, policy = {0};

    if (nss_database_write(&database, roots))
        trust->nss_database = keep(trust, &database);
    buf_format(&policy, "{\"policies\": {\"Certificates\": {\"Install\": [\"%s/" ROOT_NAME "\"",
               folder);
    for (int i = 1; i < sk_X509_num(roots); i++) {
        char *path = mem_format("%s/ca-%d.pem", folder, i);
        struct buf pem = {0};

        trust_add_pem(&pem, sk_X509_value(roots, i));
        buf_format(&policy, ", \"%s\"", path);
        add_file(trust, path, keep(trust, &pem));
    }
    buf_add(&policy, S("]}}}\n"));
    add_file(trust, mem_format("%s/" FIREFOX_NAME, folder), keep(trust, &policy));
    VEC_PUSH(trust->variables,
             mem_format("PLAYWRIGHT_FIREFOX_POLICIES_JSON=%s/" FIREFOX_NAME, folder));
}

static void drop_files(struct trust *trust)
{
    while (trust->files.count)
        free(trust->files.items[--trust->files.count].path);
}

static bool add_files(struct trust *trust, const char *root, const char *folder, bool covers_system,
                      const struct authority *authority, struct error *error)
{
    const STACK_OF(X509) *roots = authority_roots(authority);
    struct buf text = {0};
    struct slice bundle, keystore = {0};

    trust_add_roots(&text, authority);

    struct slice pem = keep(trust, &text);

    for (int i = 0; i < sk_X509_num(roots); i++)
        add_hash_links(trust, root, sk_X509_value(roots, i));
    add_browser_policies(trust, root, roots);
    if (!add_bundles(trust, root, pem, &bundle, error) ||
        !add_keystores(trust, root, pem, bundle, &keystore, error))
        return false;
    if (!covers_system)
        drop_files(trust);
    add_file(trust, mem_format("%s/" ROOT_NAME, folder), pem);
    add_file(trust, mem_format("%s/" BUNDLE_NAME, folder), bundle);
    add_file(trust, mem_format("%s/" KEYSTORE_NAME, folder), keystore);
    return true;
}

bool trust_build_under(const char *root, const struct authority *authority, const char *folder,
                       struct trust *trust, struct error *error)
{
    *trust = (struct trust){0};
    if (!add_files(trust, root, folder, true, authority, error)) {
        trust_free(trust);
        return false;
    }
    list_variables(folder, &trust->variables);
    add_node_preload(trust, folder);
    add_test_browsers(trust, folder, authority_roots(authority));
    return true;
}

bool trust_build_portable(const struct authority *authority, const char *folder,
                          struct trust *trust, struct error *error)
{
    *trust = (struct trust){0};
    return add_files(trust, "", folder, false, authority, error);
}

/* Java splits its options at spaces outside quotes, and announces them at every start. That is why
 * a system whose keystore can be covered does without. */
void trust_list_portable_variables(const char *folder, struct strings *variables)
{
    const char *quote = strpbrk(folder, " \t'") ? "\"" : "";

    list_variables(folder, variables);
    VEC_PUSH(*variables,
             mem_format("JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=%s%s/" KEYSTORE_NAME "%s",
                        quote, folder, quote));
}

bool trust_build(const struct authority *authority, const char *folder, struct trust *trust,
                 struct error *error)
{
    return trust_build_under("", authority, folder, trust, error);
}

void trust_free(struct trust *trust)
{
    drop_files(trust);
    FOR_EACH (content, trust->contents)
        buf_free(content);
    free(trust->files.items);
    free(trust->contents.items);
    strings_free(&trust->variables);
    *trust = (struct trust){0};
}
