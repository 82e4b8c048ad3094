/* The file is an SQLite database (sqlite.org/fileformat.html) of two pages: the schema, and one
 * table. That has a row for each PKCS #11 object, and a column for each attribute, named by its
 * number. There are two objects, the certificate and the trust that is put in it. */
#include "ca/nss_database.h"

#include <openssl/x509.h>

#include "base/mem.h"

enum {
    PAGE_SIZE_BYTES = 8192,
    FILE_HEADER_BYTES = 100,
    PAGE_HEADER_BYTES = 8,
    PAYLOAD_BYTES_MAX = PAGE_SIZE_BYTES - 35, /* beyond which a row needs overflow pages */
    TABLE_LEAF = 13,
};

#define CKA_CLASS             0x0
#define CKA_TOKEN             0x1
#define CKA_PRIVATE           0x2
#define CKA_LABEL             0x3
#define CKA_VALUE             0x11
#define CKA_CERTIFICATE_TYPE  0x80
#define CKA_ISSUER            0x81
#define CKA_SERIAL_NUMBER     0x82
#define CKA_SUBJECT           0x101
#define CKA_ID                0x102
#define CKA_TRUST_SERVER_AUTH 0xce536358
#define CKA_TRUST_CLIENT_AUTH 0xce536359
#define CKA_TRUST_CODE        0xce53635a
#define CKA_TRUST_EMAIL       0xce53635b
#define CKA_TRUST_STEP_UP     0xce536360
#define CKA_CERT_SHA1_HASH    0xce5363b4

#define CKO_CERTIFICATE           S("\0\0\0\1")
#define CKO_NSS_TRUST             S("\xce\x53\x43\x53")
#define CKC_X_509                 S("\0\0\0\0")
#define CKT_NSS_TRUSTED_DELEGATOR S("\xce\x53\x43\x52")
#define CKT_NSS_MUST_VERIFY_TRUST S("\xce\x53\x43\x53")

/* The first and last of each run. A query fails if it names a column that is not there, so these
 * are all that NSS asks of a certificate, a revocation list or a trust. */
static const uint32_t columns[][2] = {
    {0x0, 0x3},
    {0x10, 0x12},
    {0x80, 0x8b},
    {0x100, 0x102},
    {0x170, 0x170},
    {0xce534351, 0xce534358},
    {0xce536358, 0xce536360},
    {0xce5363b4, 0xce5363b5},
};

struct attribute {
    uint32_t type;
    struct slice value;
};

/* A row: the types of its values, and then the values. */
struct record {
    struct buf types, values;
};

/* All that is written here is below 2^21. */
static void add_varint(struct buf *out, size_t number)
{
    for (int shift = 14; shift > 0; shift -= 7)
        if (number >> shift)
            buf_add_byte(out, (char)(0x80 | (number >> shift & 0x7f)));
    buf_add_byte(out, (char)(number & 0x7f));
}

static void add_16(struct buf *out, size_t number)
{
    buf_add_byte(out, (char)(number >> 8));
    buf_add_byte(out, (char)(number & 0xff));
}

static void record_add_small(struct record *record, char number)
{
    add_varint(&record->types, 1);
    buf_add_byte(&record->values, number);
}

static void record_add_text(struct record *record, struct slice text)
{
    add_varint(&record->types, 13 + 2 * text.len);
    buf_add(&record->values, text);
}

/* An empty one is NULL. */
static void record_add_blob(struct record *record, struct slice blob)
{
    add_varint(&record->types, blob.len ? 12 + 2 * blob.len : 0);
    buf_add(&record->values, blob);
}

/* Append the row as a cell, and free it. Its header is short enough to count itself in one byte. */
static void record_finish(struct record *record, struct buf *cell, size_t row_id)
{
    size_t header_len = 1 + buf_len(&record->types);

    add_varint(cell, header_len + buf_len(&record->values));
    add_varint(cell, row_id);
    add_varint(cell, header_len);
    buf_add(cell, buf_slice(&record->types));
    buf_add(cell, buf_slice(&record->values));
    buf_free(&record->types);
    buf_free(&record->values);
}

static void add_schema(struct buf *cell)
{
    struct record record = {0};
    AUTO_BUF struct buf sql = {0};

    buf_add(&sql, S("CREATE TABLE nssPublic (id"));
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        for (uint32_t type = columns[i][0]; type <= columns[i][1]; type++)
            buf_format(&sql, ", a%x", type);
    buf_add_byte(&sql, ')');
    record_add_text(&record, S("table"));
    record_add_text(&record, S("nssPublic"));
    record_add_text(&record, S("nssPublic"));
    record_add_small(&record, 2); /* the table's page */
    record_add_text(&record, buf_slice(&sql));
    record_finish(&record, cell, 1);
}

/* `attributes` are in the order of their types. */
static void add_object(struct buf *cell, char id, const struct attribute *attributes, size_t count)
{
    const struct attribute *next = attributes, *end = attributes + count;
    struct record record = {0};

    record_add_small(&record, id);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        for (uint32_t type = columns[i][0]; type <= columns[i][1]; type++)
            record_add_blob(&record, next < end && next->type == type ? next++->value : S(""));
    record_finish(&record, cell, (size_t)id);
}

static void pad_to(struct buf *out, size_t len)
{
    size_t count = len - buf_len(out);

    memset(buf_reserve(out, count), 0, count);
    buf_commit(out, count);
}

/* Complete the page that `out` has begun, or add one. Its cells lie at its end. */
static bool add_page(struct buf *out, const struct buf *cells, size_t count)
{
    size_t start = buf_len(out) - buf_len(out) % PAGE_SIZE_BYTES, total = 0;

    for (size_t i = 0; i < count; i++)
        total += buf_len(&cells[i]);
    if (FILE_HEADER_BYTES + PAGE_HEADER_BYTES + 2 * count + total > PAYLOAD_BYTES_MAX)
        return false;

    size_t first = PAGE_SIZE_BYTES - total;

    buf_add_byte(out, TABLE_LEAF);
    add_16(out, 0); /* no free block */
    add_16(out, count);
    add_16(out, first);
    buf_add_byte(out, 0); /* no fragment */
    for (size_t i = 0, at = first; i < count; at += buf_len(&cells[i++]))
        add_16(out, at);
    pad_to(out, start + first);
    for (size_t i = 0; i < count; i++)
        buf_add(out, buf_slice(&cells[i]));
    return true;
}

/* What is left zero makes SQLite take the number of pages from the file's size. */
static void add_file_header(struct buf *out)
{
    buf_add(out, S("SQLite format 3\0"));
    add_16(out, PAGE_SIZE_BYTES);
    buf_add(out, S("\1\1\0\x40\x20\x20")); /* a rollback journal, and the fixed fractions */
    pad_to(out, 47);
    buf_add_byte(out, 4); /* the schema's format */
    pad_to(out, 59);
    buf_add_byte(out, 1); /* UTF-8 */
    pad_to(out, FILE_HEADER_BYTES);
}

static struct slice name_bytes(const X509_NAME *name)
{
    const unsigned char *der = NULL;
    size_t len = 0;

    return X509_NAME_get0_der(name, &der, &len) ? (struct slice){(const char *)der, len} : S("");
}

static void add_objects(struct buf cells[2], char first_id, X509 *root)
{
    unsigned char *der = NULL, *serial_der = NULL, digest[EVP_MAX_MD_SIZE];
    int der_len = i2d_X509(root, &der);
    int serial_len = i2d_ASN1_INTEGER(X509_get0_serialNumber(root), &serial_der);
    unsigned digest_len = 0;

    X509_digest(root, EVP_sha1(), digest, &digest_len);

    const struct slice issuer = name_bytes(X509_get_issuer_name(root));
    const struct slice serial = {mem_must(serial_der), (size_t)serial_len};
    const struct slice hash = {(const char *)digest, digest_len};
    const struct attribute certificate[] = {
        {CKA_CLASS, CKO_CERTIFICATE},
        {CKA_TOKEN, S("\1")},
        {CKA_PRIVATE, S("\0")},
        {CKA_LABEL, S("keymoat")},
        {CKA_VALUE, {mem_must(der), (size_t)der_len}},
        {CKA_CERTIFICATE_TYPE, CKC_X_509},
        {CKA_ISSUER, issuer},
        {CKA_SERIAL_NUMBER, serial},
        {CKA_SUBJECT, name_bytes(X509_get_subject_name(root))},
        {CKA_ID, hash},
    };
    const struct attribute trust[] = {
        {CKA_CLASS, CKO_NSS_TRUST},
        {CKA_TOKEN, S("\1")},
        {CKA_PRIVATE, S("\0")},
        {CKA_ISSUER, issuer},
        {CKA_SERIAL_NUMBER, serial},
        {CKA_TRUST_SERVER_AUTH, CKT_NSS_TRUSTED_DELEGATOR},
        {CKA_TRUST_CLIENT_AUTH, CKT_NSS_MUST_VERIFY_TRUST},
        {CKA_TRUST_CODE, CKT_NSS_MUST_VERIFY_TRUST},
        {CKA_TRUST_EMAIL, CKT_NSS_MUST_VERIFY_TRUST},
        {CKA_TRUST_STEP_UP, S("\0")},
        {CKA_CERT_SHA1_HASH, hash},
    };

    add_object(&cells[0], first_id, certificate, COUNT_OF(certificate));
    add_object(&cells[1], (char)(first_id + 1), trust, COUNT_OF(trust));
    OPENSSL_free(der);
    OPENSSL_free(serial_der);
}

bool nss_database_write(struct buf *out, const STACK_OF(X509) *roots)
{
    AUTO_BUF struct buf file = {0}, schema = {0};
    struct buf objects[16] = {0}; /* more than a page holds */
    size_t count = 0;

    add_file_header(&file);
    add_schema(&schema);
    for (int i = 0; i < sk_X509_num(roots) && count < COUNT_OF(objects); i++, count += 2)
        add_objects(objects + count, (char)(count + 1), sk_X509_value(roots, i));
    if (!add_page(&file, &schema, 1))
        count = 0;
    while (count && !add_page(&file, objects, count))
        count -= 2;
    if (count)
        buf_add(out, buf_slice(&file));
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        buf_free(&objects[i]);
    return count > 0;
}
