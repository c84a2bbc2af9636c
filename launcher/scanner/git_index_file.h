/* SPDX-License-Identifier: MIT */
/* Reads the index of a work tree, whatever its form and its kind of object id. */
#pragma once

#include "formats/git/git_index.h"

/* Visits each entry. Where there is no index that git would read, it visits none. */
void git_index_file_visit(const char *tree, git_index_visitor *visit, void *context);
