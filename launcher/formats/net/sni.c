/* SPDX-License-Identifier: MIT */
#include "formats/net/sni.h"

#include <string.h>

#include "base/reader.h"
#include "formats/net/name_escape.h"

enum {
    RECORD_HANDSHAKE = 22,
    RECORD_MAJOR_VERSION = 3,
    RECORD_LIMIT = 16384,
    MESSAGE_CLIENT_HELLO = 1,
    MESSAGE_HEADER_SIZE = 4,
    VERSION_AND_RANDOM_SIZE = 2 + 32,
    EXTENSION_SERVER_NAME = 0,
    NAME_TYPE_HOST = 0,
};

static enum sni_result read_server_name(struct reader extension, char name[HOSTNAME_SIZE])
{
    struct reader list = reader_block(&extension, 2);
    uint32_t type = reader_number(&list, 1);
    struct reader host = reader_block(&list, 2);

    if (host.failed || extension.left > 0)
        return SNI_MALFORMED;
    bool valid = name_normalize(host.at, host.left, name);
    return valid && type == NAME_TYPE_HOST && list.left == 0 ? SNI_NAMED : SNI_MISNAMED;
}

static enum sni_result read_hello(struct reader hello, char name[HOSTNAME_SIZE])
{
    enum sni_result result = SNI_NAMELESS;

    reader_take(&hello, VERSION_AND_RANDOM_SIZE);
    reader_block(&hello, 1); /* session */
    reader_block(&hello, 2); /* ciphers */
    reader_block(&hello, 1); /* compression */
    struct reader extensions = hello.left > 0 ? reader_block(&hello, 2) : hello;
    if (hello.failed || hello.left > 0)
        return SNI_MALFORMED;

    while (extensions.left > 0 && result != SNI_MALFORMED) {
        uint32_t type = reader_number(&extensions, 2);
        struct reader extension = reader_block(&extensions, 2);

        if (extension.failed)
            return SNI_MALFORMED;
        if (type == EXTENSION_SERVER_NAME)
            result = result == SNI_NAMELESS ? read_server_name(extension, name) : SNI_MISNAMED;
    }
    return result;
}

/* Checks even a partial record header, so that other protocols are recognised at once. */
static bool may_be_handshake(struct reader record)
{
    if (reader_number(&record, 1) != RECORD_HANDSHAKE)
        return record.failed;
    if (reader_number(&record, 1) != RECORD_MAJOR_VERSION)
        return record.failed;
    reader_take(&record, 1);
    uint32_t length = reader_number(&record, 2);
    return record.failed || (length > 0 && length <= RECORD_LIMIT);
}

enum sni_result sni_parse(const void *bytes, size_t length, char name[HOSTNAME_SIZE])
{
    struct reader records = reader_over(bytes, length < SNI_LIMIT ? length : SNI_LIMIT);
    uint8_t joined[SNI_LIMIT];
    size_t have = 0;

    name[0] = '\0';
    while (may_be_handshake(records)) {
        reader_take(&records, 3);
        struct reader fragment = reader_block(&records, 2);
        if (fragment.failed)
            return length < SNI_LIMIT ? SNI_INCOMPLETE : SNI_MALFORMED;
        memcpy(joined + have, fragment.at, fragment.left);
        have += fragment.left;

        struct reader message = reader_over(joined, have);
        if (reader_number(&message, 1) != MESSAGE_CLIENT_HELLO)
            break;
        size_t size = reader_number(&message, 3);
        if (message.failed)
            continue;
        /*
         * A client sends nothing more before the server answers. Extra bytes could be a second
         * hello.
         */
        if (size > SNI_LIMIT - MESSAGE_HEADER_SIZE || message.left > size)
            break;
        if (message.left == size)
            return read_hello(message, name);
    }
    return SNI_MALFORMED;
}
