/* SPDX-License-Identifier: MIT */
/*
 * A read-only PKCS #11 token with two objects: the run's CA, and NSS's record that it may vouch for
 * servers. It is how a browser trusts the CA without any database holding it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "base/reader.h"
#include "nss/nss.h"

#define NSS_VENDOR 0xce534350UL
#define CKO_NSS_TRUST (NSS_VENDOR + 3)
#define CKT_NSS_TRUSTED_DELEGATOR (NSS_VENDOR + 2)
#define CKT_NSS_MUST_VERIFY_TRUST (NSS_VENDOR + 3)
#define CKA_TRUST_SERVER_AUTH (NSS_VENDOR + 0x2008)
#define CKA_TRUST_CLIENT_AUTH (NSS_VENDOR + 0x2009)
#define CKA_TRUST_CODE_SIGNING (NSS_VENDOR + 0x200a)
#define CKA_TRUST_EMAIL_PROTECTION (NSS_VENDOR + 0x200b)
#define CKA_CERT_SHA1_HASH (NSS_VENDOR + 0x2064)

enum {
    CKA_CLASS = 0,
    CKA_TOKEN = 1,
    CKA_LABEL = 3,
    CKA_VALUE = 0x11,
    CKA_CERTIFICATE_TYPE = 0x80,
    CKA_ISSUER = 0x81,
    CKA_SERIAL_NUMBER = 0x82,
    CKA_SUBJECT = 0x101,
    CKA_ID = 0x102,
    CKC_X_509 = 0,
    CKF_TOKEN_PRESENT = 1,
    CKF_WRITE_PROTECTED = 2,
    CKO_CERTIFICATE = 1,
    CKR_ATTRIBUTE_TYPE_INVALID = 0x12,
    CKR_FUNCTION_NOT_SUPPORTED = 0x54,
    CKR_BUFFER_TOO_SMALL = 0x150,
    FUNCTIONS = 68,
    SEC_OID_SHA1 = 4,
    SHA1_SIZE = 20,
    MAX_PEM = 4096,
    DER_LONG_FORM = 0x80,
};

/* Each is a handle, and a bit in a set. */
enum object {
    CERTIFICATE = 1,
    TRUST = 2,
    BOTH = CERTIFICATE | TRUST,
};

struct attribute {
    word type;
    void *value;
    word length;
};

struct bytes {
    const void *at;
    size_t length;
};

/* A session's handle is the address of one of these. */
struct session {
    word found; /* the objects that a search has yet to return */
};

static struct bytes der, serial, name;
static uint8_t hash[SHA1_SIZE];

#define WORD(value) (&(const struct bytes){&(const word){value}, sizeof(word)})
static const struct bytes label = {NSS_MODULE_NAME, sizeof(NSS_MODULE_NAME) - 1};

static const struct {
    enum object objects;
    word type;
    const struct bytes *value;
} attributes[] = {
    {BOTH, CKA_TOKEN, &(const struct bytes){"\1", 1}},
    {BOTH, CKA_LABEL, &label},
    {BOTH, CKA_ISSUER, &name},
    {BOTH, CKA_SERIAL_NUMBER, &serial},
    {CERTIFICATE, CKA_CLASS, WORD(CKO_CERTIFICATE)},
    {CERTIFICATE, CKA_CERTIFICATE_TYPE, WORD(CKC_X_509)},
    {CERTIFICATE, CKA_ID, &label},
    {CERTIFICATE, CKA_SUBJECT, &name},
    {CERTIFICATE, CKA_VALUE, &der},
    {TRUST, CKA_CLASS, WORD(CKO_NSS_TRUST)},
    {TRUST, CKA_CERT_SHA1_HASH, &(const struct bytes){hash, sizeof(hash)}},
    {TRUST, CKA_TRUST_SERVER_AUTH, WORD(CKT_NSS_TRUSTED_DELEGATOR)},
    {TRUST, CKA_TRUST_CLIENT_AUTH, WORD(CKT_NSS_MUST_VERIFY_TRUST)},
    {TRUST, CKA_TRUST_CODE_SIGNING, WORD(CKT_NSS_MUST_VERIFY_TRUST)},
    {TRUST, CKA_TRUST_EMAIL_PROTECTION, WORD(CKT_NSS_MUST_VERIFY_TRUST)},
};

/* Steps over a DER element's tag and length, and returns the length. */
static size_t enter(struct reader *rest)
{
    reader_take(rest, 1);
    size_t length = reader_number(rest, 1);
    return length & DER_LONG_FORM ? reader_number(rest, length & 3) : length;
}

static struct bytes take_element(struct reader *rest)
{
    struct reader before = *rest;

    reader_take(rest, enter(rest));
    return (struct bytes){before.at, before.left - rest->left};
}

static word initialize(void *arguments)
{
    static char decoded[MAX_PEM];
    char pem[MAX_PEM] = "";
    int (*digest)(int, uint8_t *, const void *, int) = nss_function("PK11_HashBuf");
    FILE *file = fopen(NSS_RUN_CA, "re");

    (void)arguments;
    if (file) {
        pem[fread(pem, 1, sizeof(pem) - 1, file)] = '\0';
        fclose(file);
    }
    const char *digits = pem + strcspn(pem, "\n");
    base64_decode(digits, strcspn(digits, "-"), decoded, &der.length);
    der.at = decoded;

    struct reader rest = reader_over(der.at, der.length);
    enter(&rest);        /* the certificate */
    enter(&rest);        /* its signed part */
    take_element(&rest); /* the version */
    serial = take_element(&rest);
    take_element(&rest); /* the algorithm */
    name = take_element(&rest);
    return !rest.failed && digest && digest(SEC_OID_SHA1, hash, der.at, (int)der.length) == 0
               ? CKR_OK
               : CKR_GENERAL_ERROR;
}

static word succeed(void)
{
    return CKR_OK;
}

static word decline(void)
{
    return CKR_FUNCTION_NOT_SUPPORTED;
}

/* PKCS #11 pads its strings with spaces. */
static void fill_name(char *field, size_t size)
{
    memset(field, ' ', size);
    memcpy(field, label.at, label.length);
}

struct module_info {
    uint8_t standard[2];
    char maker[32];
    word flags;
    char description[32];
    uint8_t version[2];
};

static word get_info(struct module_info *info)
{
    *info = (struct module_info){.standard = {2, 20}};
    fill_name(info->maker, sizeof(info->maker));
    fill_name(info->description, sizeof(info->description));
    return CKR_OK;
}

static word get_slot_list(uint8_t with_token, word *slots, word *count)
{
    (void)with_token;
    if (slots && *count > 0)
        slots[0] = 1;
    *count = 1;
    return CKR_OK;
}

struct slot_info {
    char names[96];
    word flags;
    uint8_t versions[4];
};

static word get_slot_info(word slot, struct slot_info *info)
{
    (void)slot;
    *info = (struct slot_info){.flags = CKF_TOKEN_PRESENT};
    fill_name(info->names, sizeof(info->names));
    return CKR_OK;
}

struct token_info {
    char names[96];
    word flags;
    word limits[10];
    uint8_t versions[4];
    char time[16];
};

static word get_token_info(word slot, struct token_info *info)
{
    (void)slot;
    *info = (struct token_info){.flags = CKF_WRITE_PROTECTED};
    fill_name(info->names, sizeof(info->names));
    return CKR_OK;
}

static word get_mechanism_list(word slot, const word *mechanisms, word *count)
{
    (void)slot;
    (void)mechanisms;
    *count = 0;
    return CKR_OK;
}

static word open_session(word slot, word flags, void *context, void *notify,
                         struct session **session)
{
    (void)slot;
    (void)flags;
    (void)context;
    (void)notify;
    *session = calloc(1, sizeof(**session));
    return *session ? CKR_OK : CKR_GENERAL_ERROR;
}

static word close_session(struct session *session)
{
    free(session);
    return CKR_OK;
}

static const struct bytes *value_of(word object, word type)
{
    for (size_t i = 0; i < sizeof(attributes) / sizeof(*attributes); i++)
        if (attributes[i].objects & object && attributes[i].type == type)
            return attributes[i].value;
    return NULL;
}

static word get_attribute_value(struct session *session, word object, struct attribute *wanted,
                                word count)
{
    word result = CKR_OK;

    (void)session;
    for (; count > 0; count--, wanted++) {
        const struct bytes *value = value_of(object, wanted->type);

        if (!value || (wanted->value && wanted->length < value->length)) {
            result = value ? CKR_BUFFER_TOO_SMALL : CKR_ATTRIBUTE_TYPE_INVALID;
            wanted->length = (word)-1;
            continue;
        }
        if (wanted->value)
            memcpy(wanted->value, value->at, value->length);
        wanted->length = value->length;
    }
    return result;
}

static word find_objects_init(struct session *session, const struct attribute *wanted, word count)
{
    session->found = BOTH;
    for (; count > 0; count--, wanted++) {
        for (word object = CERTIFICATE; object <= TRUST; object++) {
            const struct bytes *value = value_of(object, wanted->type);

            if (!value || value->length != wanted->length ||
                memcmp(value->at, wanted->value, value->length) != 0)
                session->found &= ~object;
        }
    }
    return CKR_OK;
}

static word find_objects(struct session *session, word *objects, word room, word *count)
{
    *count = 0;
    for (word object = CERTIFICATE; object <= TRUST && *count < room; object++) {
        if (session->found & object)
            objects[(*count)++] = object;
        session->found &= ~object;
    }
    return CKR_OK;
}

word C_GetFunctionList(const void **list)
{
    /* The standard fixes the order. */
    static struct {
        uint8_t version[2];
        void *functions[FUNCTIONS];
    } table = {{2, 20},
               {[0] = initialize,
                [1] = succeed, /* C_Finalize */
                [2] = get_info,
                [4] = get_slot_list,
                [5] = get_slot_info,
                [6] = get_token_info,
                [7] = get_mechanism_list,
                [12] = open_session,
                [13] = close_session,
                [14] = succeed, /* C_CloseAllSessions */
                [15] = succeed, /* C_GetSessionInfo, by which NSS asks whether a session lives */
                [24] = get_attribute_value,
                [26] = find_objects_init,
                [27] = find_objects,
                [28] = succeed /* C_FindObjectsFinal */}};

    for (size_t i = 0; i < FUNCTIONS; i++)
        table.functions[i] = table.functions[i] ?: (void *)decline;
    *list = &table;
    return CKR_OK;
}
