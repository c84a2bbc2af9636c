/* Desktop notifications, through notify-send where there is one. */
#pragma once

/* Does nothing within three seconds of the last notification. `body` must hold no markup. */
void desktop_notify(const char *title, const char *body);
