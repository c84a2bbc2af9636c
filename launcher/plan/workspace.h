/* Which folder is the project. */
#pragma once

/*
 * The folder `named` if that is not NULL, else the one around the current folder. The result is
 * canonical, and the caller owns it.
 */
char *workspace_find(const char *named);
/* The same, for when the user is settled: a work tree that takes in the home is no project. */
char *workspace_default(void);
/* Dies unless `workspace` is fit to be writable in a box. */
void workspace_check(const char *workspace);
