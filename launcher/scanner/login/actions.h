/* SPDX-License-Identifier: MIT */
/* What SCANNER_BROKERED_LOGIN does; see proto/login_proto.h. Pure functions. */
#pragma once

#include "base/report.h"
#include "scanner/login/layout.h"

/* Empty when zeroed. */
struct login_outcome {
    struct login_result result;
    struct text records; /* those that follow the result */
};

void login_outcome_free(struct login_outcome *out);

void login_mask(const struct login_layout *layout, const struct login_task *task,
                struct login_outcome *out);
bool login_store(const struct login_layout *layout, const struct login_task *task,
                 struct login_outcome *out, struct error *error);
void login_adopt(const struct login_layout *layout, const struct login_task *task,
                 struct login_outcome *out);
