#include "confine/privilege.h"

#include <sys/capability.h>

#include "base/report.h"

void privilege_drop_all(void)
{
    /* This mode also locks the secure bits, so that uid 0 regains nothing from exec. */
    if (cap_set_mode(CAP_MODE_NOPRIV) < 0)
        die_errno("cannot drop capabilities");
}
