# SPDX-License-Identifier: MIT
$(LIBEXEC)/agentjail-guest: $(call objects,launcher/tiers/guest/main.c launcher/tiers/guest/launch.c \
		launcher/init/command.c launcher/init/reaper.c) $(O)/libbase.a
	$(call link)

# Every program in the guest loads these, so they can have no sanitizer.
$(LIBEXEC)/agentjail-guest.so: launcher/tiers/guest/preload.c
$(LIBEXEC)/agentjail-guest-tty.so: launcher/tiers/guest/preload_tty.c
$(LIBEXEC)/agentjail-guest.so $(LIBEXEC)/agentjail-guest-tty.so:
	@mkdir -p $(@D)
	$(CC) -Ilauncher $(CPPFLAGS) $(WARNINGS) -ffile-prefix-map=$(CURDIR)=. $(filter-out -fsanitize%,$(CFLAGS) $(LDFLAGS)) \
		-fPIC -shared -Wl,-z,relro,-z,now -o $@ $<

HELPERS += $(LIBEXEC)/agentjail-guest $(LIBEXEC)/agentjail-guest.so $(LIBEXEC)/agentjail-guest-tty.so
