# SPDX-License-Identifier: MIT
PROXY_CLIENT_OBJECTS = $(call objects,launcher/proxy_client/*.c)

$(LIBEXEC)/agentjail-proxy-client: $(PROXY_CLIENT_OBJECTS) $(O)/libinspector.a $(O)/libformats.a \
		$(FILTER_LIB) $(O)/libbase.a
	$(call link,libssl libcrypto)

HELPERS += $(LIBEXEC)/agentjail-proxy-client
