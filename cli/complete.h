/* Shell completion, from the option table and the table of subcommands. */
#pragma once

/* Prints the candidates for the last of `words`, which are those after "--complete". */
int command_complete(char **words);
