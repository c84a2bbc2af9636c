#include "policy/network_values.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "policy/proxy.h"

enum {
    MAX_PUBLISHED = 256,
};

bool values_proxy(struct policy *policy, const struct line *line, struct error *error)
{
    bool none = strcasecmp(line->value, "none") == 0;
    struct proxy proxy = {0};

    if (!none && !proxy_parse(line->value, &proxy, error))
        return false;
    free(proxy.credentials);
    free(policy->proxy);
    policy->proxy = xstrdup(none ? "" : line->value);
    return true;
}

static bool parse_port(const char *text, uint16_t *port)
{
    uint64_t number = 0;
    bool valid = string_to_number(text, UINT16_MAX, &number) && number > 0;

    *port = (uint16_t)number;
    return valid;
}

static bool add_publication(struct policy *policy, const struct line *line, const char *word,
                            struct error *error)
{
    struct publication wanted = {.origin = line->origin};
    const char *colon = strchr(word, ':');
    autofree char *outer = xstrndup(word, strcspn(word, ":"));

    if (!parse_port(outer, &wanted.host_port) ||
        !parse_port(colon ? colon + 1 : word, &wanted.port))
        return error_set(
            error, "expected PORT or HOSTPORT:PORT, each from 1 to 65535, not \"%.80s\"", word);
    vec_each (earlier, &policy->published) {
        if (earlier->host_port == wanted.host_port) {
            *earlier = wanted;
            return true;
        }
    }
    if (policy->published.count == MAX_PUBLISHED)
        return error_set(error, "%d ports may be published at most", MAX_PUBLISHED);
    vec_push(&policy->published, wanted);
    return true;
}

bool values_publish(struct policy *policy, const struct line *line, struct error *error)
{
    autofree char *copy = xstrdup(line->value);
    bool any = false;

    for (char *rest = copy, *word; (word = strsep(&rest, ", \t"));) {
        if (*word && !add_publication(policy, line, word, error))
            return false;
        any |= *word != '\0';
    }
    return any || error_set(error, "expected PORT or HOSTPORT:PORT");
}
