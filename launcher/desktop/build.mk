# SPDX-License-Identifier: MIT
$(LIBEXEC)/agentjail-desktop: $(call objects,launcher/desktop/client.c) $(O)/libbase.a
	$(call link)

HELPERS += $(LIBEXEC)/agentjail-desktop
