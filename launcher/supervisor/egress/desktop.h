/* Desktop notifications, through notify-send where there is one. */
#pragma once

/* Does nothing if the last was a moment ago. `body` holds no markup. */
void desktop_notify(const char *title, const char *body);
