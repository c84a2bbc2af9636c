/* SPDX-License-Identifier: MIT */
/* Finds a work tree by the names of git's files. It reads none of them. */
#pragma once

/* The git work tree that encloses `folder`, else `folder`; NULL, with errno, if that is gone. */
char *work_tree_around(const char *folder);
