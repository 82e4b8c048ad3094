/* Trust on each family of distributions, as laid out in a temporary folder. */
#include "tests/unit/unit.h"

#include <ftw.h>
#include <openssl/x509.h>
#include <unistd.h>

#include "base/file.h"
#include "ca/java_keystore.h"
#include "ca/trust.h"

/* With no final newline, as an editor may leave it. */
#define ROOTS "-----BEGIN CERTIFICATE-----\nc3lzdGVt\n-----END CERTIFICATE-----"

static char *root;
static struct authority *authority;
static struct trust trust;
static struct error error;

static int set_up(UNUSED void **state)
{
    char name[] = "/tmp/keymoat-trust-XXXXXX";

    root = realpath(mkdtemp(name), NULL);
    authority = authority_generate(&error);
    return root && authority ? 0 : -1;
}

static int remove_entry(const char *path, UNUSED const struct stat *info, UNUSED int kind,
                        UNUSED struct FTW *dir_walk)
{
    return remove(path);
}

static int tear_down(UNUSED void **state)
{
    int result = nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

    trust_free(&trust);
    authority_free(authority);
    free(root);
    return result;
}

static char *make_room(const char *path)
{
    AUTO_FREE char *folder = mem_format("%s%s", root, path);

    *strrchr(folder, '/') = '\0';
    assert_true(file_make_folders(folder, &error));
    return mem_format("%s%s", root, path);
}

static void put_file(const char *path, struct slice content)
{
    AUTO_FREE char *full = make_room(path);

    assert_true(file_create_once(full, content, 0644, &error));
}

static void put_link(const char *path, const char *target)
{
    AUTO_FREE char *full = make_room(path), *full_target = mem_format("%s%s", root, target);

    assert_int_equal(symlink(full_target, full), 0);
}

static void build(void)
{
    assert_true(trust_build_under(root, authority, "/own", &trust, &error));
}

/* The content of the one file that is planned for `path`. */
static struct slice planned(const char *path)
{
    struct slice content = {0};
    size_t count = 0;

    FOR_EACH (file, trust.files) {
        struct slice name = slice_of(file->path);

        slice_skip(&name, slice_of(root));
        if (slice_equal(name, slice_of(path))) {
            content = file->content;
            count++;
        }
    }
    assert_int_equal(count, 1);
    return content;
}

static void assert_bundle(const char *path)
{
    AUTO_FREE char *expected = mem_format(ROOTS "\n%.*s", SLICE_ARG(planned("/own/ca.pem")));

    assert_slice_equal(planned(path), expected);
    assert_slice_equal(planned("/own/bundle.pem"), expected);
}

static char *hash_link(const char *folder, int index)
{
    return mem_format("%s/%08lx.%d", folder,
                      X509_subject_name_hash(authority_certificate(authority)), index);
}

static void assert_hash_link(const char *folder, int index)
{
    AUTO_FREE char *path = hash_link(folder, index);

    assert_true(slice_equal(planned(path), planned("/own/ca.pem")));
}

TEST(debian_and_alpine)
{
    put_file("/etc/ssl/certs/ca-certificates.crt", S(ROOTS));
    put_link("/etc/ssl/cert.pem", "/etc/ssl/certs/ca-certificates.crt");
    build();
    assert_bundle("/etc/ssl/certs/ca-certificates.crt");
    assert_hash_link("/etc/ssl/certs", 0);
}

TEST(red_hat)
{
    put_file("/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", S(ROOTS));
    put_link("/etc/pki/tls/certs/ca-bundle.crt",
             "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem");
    put_link("/etc/ssl/certs", "/etc/pki/tls/certs");
    build();
    assert_bundle("/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem");
    assert_hash_link("/etc/pki/tls/certs", 0);
}

TEST(suse)
{
    put_file("/var/lib/ca-certificates/ca-bundle.pem", S(ROOTS));
    put_file("/var/lib/ca-certificates/pem/Some_Root.pem", S(ROOTS));
    put_link("/etc/ssl/ca-bundle.pem", "/var/lib/ca-certificates/ca-bundle.pem");
    put_link("/etc/ssl/certs", "/var/lib/ca-certificates/pem");
    build();
    assert_bundle("/var/lib/ca-certificates/ca-bundle.pem");
    assert_hash_link("/var/lib/ca-certificates/pem", 0);
}

TEST(a_system_without_roots_gets_a_bundle)
{
    build();
    assert_true(slice_starts(planned("/own/ca.pem"), S("-----BEGIN CERTIFICATE-----\n")));
    assert_true(slice_equal(planned("/etc/ssl/certs/ca-certificates.crt"), planned("/own/ca.pem")));
}

TEST(a_hash_in_use_is_left_alone)
{
    AUTO_FREE char *taken = hash_link("/etc/ssl/certs", 0);

    put_file(taken, S(ROOTS));
    build();
    assert_hash_link("/etc/ssl/certs", 1);
}

static void assert_keystore(const char *path, struct slice base, struct slice pem)
{
    AUTO_BUF struct buf expected = {0};

    buf_add(&expected, base);
    assert_true(java_keystore_extend(&expected, pem));
    assert_true(slice_equal(planned(path), buf_slice(&expected)));
}

TEST(a_jks_keystore_is_extended)
{
    AUTO_BUF struct buf original = {0};

    assert_true(java_keystore_extend(&original, S(ROOTS)));
    put_file("/etc/ssl/certs/java/cacerts", buf_slice(&original));
    build();
    assert_keystore("/etc/ssl/certs/java/cacerts", buf_slice(&original), planned("/own/ca.pem"));
}

TEST(any_other_keystore_is_made_from_the_bundle)
{
    put_file("/etc/ssl/certs/ca-certificates.crt", S(ROOTS));
    put_file("/usr/lib/jvm/21/lib/security/cacerts", S("PKCS #12"));
    build();
    assert_keystore("/usr/lib/jvm/21/lib/security/cacerts", S(""), planned("/own/bundle.pem"));
}

static size_t browser_policies(void)
{
    size_t count = 0;

    FOR_EACH (file, trust.files)
        count += slice_ends(slice_of(file->path), S("zz-keymoat.json"));
    return count;
}

TEST(each_installed_browser_gets_a_policy)
{
    put_file("/etc/chromium/master_preferences", S("{}"));
    put_file("/opt/google/chrome/chrome", S(""));
    put_file("/etc/opt/other", S(""));
    build();

    struct slice policy = planned("/etc/chromium/policies/managed/zz-keymoat.json");

    assert_true(slice_starts(policy, S("{\"CACertificates\": [\"MII")));
    assert_true(slice_equal(planned("/etc/opt/chrome/policies/managed/zz-keymoat.json"), policy));
}

TEST(an_absent_browser_gets_no_policy)
{
    put_file("/etc/opt/other", S(""));
    build();
    assert_int_equal(browser_policies(), 0);
}

TEST(variables_name_the_files)
{
    build();
    assert_true(strings_contain(&trust.variables, "SSL_CERT_FILE=/own/bundle.pem"));
    assert_true(strings_contain(&trust.variables, "REQUESTS_CA_BUNDLE=/own/bundle.pem"));
    assert_true(strings_contain(&trust.variables, "NODE_EXTRA_CA_CERTS=/own/ca.pem"));
}

#define IN_A_ROOT(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_ROOT(debian_and_alpine),
        IN_A_ROOT(red_hat),
        IN_A_ROOT(suse),
        IN_A_ROOT(a_system_without_roots_gets_a_bundle),
        IN_A_ROOT(a_hash_in_use_is_left_alone),
        IN_A_ROOT(a_jks_keystore_is_extended),
        IN_A_ROOT(any_other_keystore_is_made_from_the_bundle),
        IN_A_ROOT(each_installed_browser_gets_a_policy),
        IN_A_ROOT(an_absent_browser_gets_no_policy),
        IN_A_ROOT(variables_name_the_files),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
