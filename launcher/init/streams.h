/* Descriptors 0 to 2 are the only host objects that a box inherits. They must give no more. */
#pragma once

/* For init, before it leaves the host's root. Dies if one would open a way to the host's files. */
void streams_confine(void);
