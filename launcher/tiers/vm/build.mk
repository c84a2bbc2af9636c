# SPDX-License-Identifier: MIT
# The guest's init runs before there is any library, so it is static, and can have no sanitizer.
ifeq ($(filter -fsanitize%,$(CFLAGS)),)
$(LIBEXEC)/agentjail-vm-init: $(call objects,launcher/tiers/guest/vm/*.c \
		$(addprefix launcher/tiers/vm/,link.c loopback.c service.c) \
		$(addprefix launcher/tiers/process/,listener_scan.c tty_wait_probe.c) \
		launcher/init/command.c launcher/init/reaper.c launcher/formats/net/packet.c) \
		$(O)/libbase.a
	$(call link) -static-pie -Wl,--strip-debug
else
$(LIBEXEC)/agentjail-vm-init: FORCE
	@$(MAKE) -s O=$(O)/plain CFLAGS=-O1 LDLIBS= $(O)/plain/libexec/agentjail/$(@F)
	$(INSTALL) -CDm755 $(O)/plain/libexec/agentjail/$(@F) $@
endif

HELPERS += $(LIBEXEC)/agentjail-vm-init
