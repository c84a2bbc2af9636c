/* apt's sources. The box sees them in /etc as they are, and needs only somewhere to keep lists. */
#include <glob.h>
#include <string.h>

#include "policy/places.h"
#include "policy/registry/learn.h"

#define FOLDER "/.cache/agentjail-apt"

/* Both of apt's formats give each URL as a word, and so does a list of mirrors. */
static size_t add_urls(struct lesson *lesson, const char *path, bool is_mirror_list)
{
    autotext struct text contents = {0};
    size_t count = 0;

    if (!learn_read(lesson, path, &contents))
        return 0;
    for (char *rest = contents.data, *line; (line = strsep(&rest, "\n"));) {
        line[strcspn(line, "#")] = '\0';
        for (char *word; (word = strsep(&line, " \t\r"));) {
            const char *mirrors = string_after(word, "mirror+file:");

            if (mirrors && !is_mirror_list) {
                count += add_urls(lesson, mirrors, true);
            } else if (learn_is_url(word)) {
                learn_allow_reading(lesson, word, NULL);
                count++;
            }
        }
    }
    return count;
}

void learn_apt(struct lesson *lesson)
{
    size_t count = add_urls(lesson, "/etc/apt/sources.list", false);
    glob_t found = {0};

    glob("/etc/apt/sources.list.d/*.list", 0, NULL, &found);
    glob("/etc/apt/sources.list.d/*.sources", GLOB_APPEND, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        count += add_urls(lesson, found.gl_pathv[i], false);
    globfree(&found);
    if (count == 0 && !lesson->failed)
        lesson->failed = !error_set(lesson->error, "/etc/apt names no http:// or https:// source");
    learn_line(lesson, "env", "APT_CONFIG=%s" FOLDER "/apt.conf", places_home());
    learn_line(lesson, "seed", "~" FOLDER "/apt.conf with Dir::State \"%s" FOLDER "\";",
               places_home());
    learn_line(lesson, "seed", "~" FOLDER "/apt.conf with Dir::Cache \"%s" FOLDER "\";",
               places_home());
}
