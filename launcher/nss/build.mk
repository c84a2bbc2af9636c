# SPDX-License-Identifier: MIT
# These are loaded into browsers, which have no sanitizer's runtime.
NSS_FLAGS = $(filter-out -fsanitize% -static% -pie -fPIE,$(ALL_CPPFLAGS) $(ALL_CFLAGS) $(ALL_LDFLAGS))

$(LIBEXEC)/agentjail-nss-ca.so: launcher/base/base64.c launcher/base/reader.c
$(LIBEXEC)/agentjail-nss-%.so: launcher/nss/%.c launcher/nss/nss.h launcher/proto/nss_paths.h
	@mkdir -p $(@D)
	$(CC) $(NSS_FLAGS) -g0 -shared -fPIC -fvisibility=hidden -o $@ $(filter %.c,$^)

HELPERS += $(LIBEXEC)/agentjail-nss-ca.so $(LIBEXEC)/agentjail-nss-roots.so
