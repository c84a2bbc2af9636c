/* SPDX-License-Identifier: MIT */
#include "seccomp-profiles/oci/fields.h"

#include <errno.h>
#include <string.h>

enum {
    MAX_ERRNO = 4094,
    MAX_ARGUMENT = 5,
    SAFE_DIGITS = 18,
};

struct word {
    const char *name;
    uint32_t value;
};

/* clang-format off */
#define WORD(name) {#name, name}
/* clang-format on */

static const struct word actions[] = {
    WORD(SCMP_ACT_ALLOW),
    WORD(SCMP_ACT_LOG),
    WORD(SCMP_ACT_TRAP),
    WORD(SCMP_ACT_KILL),
    WORD(SCMP_ACT_KILL_THREAD),
    WORD(SCMP_ACT_KILL_PROCESS),
    {"SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(0)},
    {"SCMP_ACT_TRACE", SCMP_ACT_TRACE(0)},
    {NULL, 0},
};

static const struct word operators[] = {
    WORD(SCMP_CMP_EQ), WORD(SCMP_CMP_NE), WORD(SCMP_CMP_LT),        WORD(SCMP_CMP_LE),
    WORD(SCMP_CMP_GT), WORD(SCMP_CMP_GE), WORD(SCMP_CMP_MASKED_EQ), {NULL, 0},
};

static const struct word errnos[] = {
    WORD(EPERM),  WORD(ENOENT),  WORD(EIO),          WORD(EBADF),      WORD(EAGAIN),
    WORD(ENOMEM), WORD(EACCES),  WORD(EFAULT),       WORD(EINVAL),     WORD(ENOTTY),
    WORD(EROFS),  WORD(ENOTSUP), WORD(EAFNOSUPPORT), WORD(EOPNOTSUPP), WORD(EPROTONOSUPPORT),
    WORD(ENOSYS), {NULL, 0},
};

/* Arguments are unsigned and Jansson's integers are not, so long numbers are made strings. */
static void quote_long_numbers(const char *at, const char *end, struct text *out)
{
    for (bool in_string = false; at < end;) {
        size_t digits = in_string ? 0 : strspn(at, "0123456789");
        size_t length = digits ? digits : in_string && *at == '\\' && at + 1 < end ? 2 : 1;
        const char *quote = digits > SAFE_DIGITS ? "\"" : "";

        in_string ^= *at == '"';
        text_add(out, quote);
        text_add_bytes(out, at, length);
        text_add(out, quote);
        at += length;
    }
}

json_t *fields_load(const struct text *json, struct error *error)
{
    const char *start = text_string(json);
    const char *after_mark = string_after(start, "\xef\xbb\xbf");
    autotext struct text quoted = {0};
    json_error_t fault;

    quote_long_numbers(after_mark ? after_mark : start, start + json->length, &quoted);
    json_t *root = json_loadb(text_string(&quoted), quoted.length, JSON_REJECT_DUPLICATES, &fault);
    if (!root)
        error_set(error, "line %d: not valid JSON: %s", fault.line, fault.text);
    return root;
}

json_t *fields_get(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);

    return json_is_null(value) ? NULL : value;
}

bool fields_check(json_t *object, const char *what, const char *keys, struct error *error)
{
    autofree char *known = xasprintf(" comment %s ", keys);

    if (!json_is_object(object))
        return error_set(error, "%s must be a JSON object", what);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        autofree char *word = xasprintf(" %s ", key);

        if (*key != '_' && *key != '$' && (strchr(key, ' ') || !strstr(known, word)))
            return error_set(error, "unknown key \"%.80s\" in %s (there are: %s)", key, what, keys);
    }
    return true;
}

bool fields_check_strings(const json_t *object, const char *key, struct error *error)
{
    const json_t *list = fields_get(object, key);
    bool good = !list || json_is_array(list);

    for (size_t i = 0; i < json_array_size(list); i++)
        good &= json_is_string(json_array_get(list, i));
    return good || error_set(error, "\"%s\" must be a list of strings", key);
}

/* Leaves `number` alone if the field is missing. */
static bool get_number(const json_t *object, const char *key, uint64_t limit, uint64_t *number,
                       struct error *error)
{
    const json_t *value = fields_get(object, key);

    if (json_is_integer(value) && json_integer_value(value) >= 0 &&
        (uint64_t)json_integer_value(value) <= limit)
        *number = (uint64_t)json_integer_value(value);
    else if (value &&
             !(json_is_string(value) && string_to_number(json_string_value(value), limit, number)))
        return error_set(error, "\"%s\" must be a whole number from 0 to %llu", key,
                         (unsigned long long)limit);
    return true;
}

static bool get_word(const json_t *object, const char *key, const struct word *words,
                     uint32_t *value, struct error *error)
{
    const char *name = json_string_value(fields_get(object, key));
    autotext struct text known = {0};

    for (const struct word *word = words; word->name; word++) {
        if (string_equal(name, word->name)) {
            *value = word->value;
            return true;
        }
        text_printf(&known, "%s%s", word == words ? "" : ", ", word->name);
    }
    if (!name)
        return error_set(error, "\"%s\" is needed, as one of %s", key, known.data);
    return error_set(error, "\"%s\" cannot be \"%.80s\" (there are: %s)", key, name, known.data);
}

bool fields_action(const json_t *object, const char *const keys[3], uint32_t *action,
                   struct error *error)
{
    const char *errno_name = json_string_value(fields_get(object, keys[2]));
    uint64_t number = EPERM;
    uint32_t named = 0;

    if (!get_word(object, keys[0], actions, action, error) ||
        !get_number(object, keys[1], MAX_ERRNO, &number, error))
        return false;
    if (errno_name && *errno_name && !string_to_number(errno_name, MAX_ERRNO, &number)) {
        if (get_word(object, keys[2], errnos, &named, error))
            number = named;
        else if (!fields_get(object, keys[1]))
            return false;
    }
    if (*action == SCMP_ACT_ERRNO(0) || *action == SCMP_ACT_TRACE(0))
        *action |= (uint32_t)number;
    return true;
}

bool fields_condition(json_t *object, struct scmp_arg_cmp *condition, struct error *error)
{
    uint64_t index = 0, value = 0, second = 0;
    uint32_t comparison = 0;

    if (!fields_check(object, "a condition", "index value valueTwo op", error) ||
        !get_number(object, "index", MAX_ARGUMENT, &index, error) ||
        !get_number(object, "value", UINT64_MAX, &value, error) ||
        !get_number(object, "valueTwo", UINT64_MAX, &second, error) ||
        !get_word(object, "op", operators, &comparison, error))
        return false;
    *condition = (struct scmp_arg_cmp){(unsigned)index, comparison, value, second};
    return true;
}
