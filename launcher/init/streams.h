/* Descriptors 0 to 2 are all that a box inherits from the host. They must lead to nothing else. */
#pragma once

/* Init calls this before it leaves the host's root. It dies if one leads to the host's files. */
void streams_confine(void);
