/* SPDX-License-Identifier: MIT */
#include "plan/remotes.h"
#include "tools/perimeter/perimeter.h"

void perimeter_add_push(struct perimeter *perimeter)
{
    autotext struct text branches = {0};

    vec_each (glob, &perimeter->plan->policy->push_branches)
        text_printf(&branches, "%s%s", branches.length > 0 ? ", " : "push to ", *glob);
    vec_each (item, &remotes_get()->list) {
        const struct remote *remote = *item;

        perimeter_add(perimeter, SECTION_CREDENTIALS,
                      (struct fact){.what = remote->url,
                                    .detail = xasprintf("remote %s: fetch%s%s", remote->name,
                                                        remote->takes_pushes ? ", and " : "",
                                                        remote->takes_pushes ? branches.data : ""),
                                    .origin = perimeter_origin(perimeter, "push"),
                                    .note = remote->uses_ssh
                                                ? "Your ssh runs outside the box."
                                                : "The box holds a placeholder for git's login."});
    }
}
