$(LIBEXEC)/agentjail-guest: $(call objects,launcher/tiers/guest/main.c launcher/tiers/guest/launch.c \
		launcher/init/command.c launcher/init/reaper.c) $(O)/libbase.a
	$(call link)

# Every program in the guest loads it, so it can have no sanitizer.
$(LIBEXEC)/agentjail-guest.so: launcher/tiers/guest/preload.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(WARNINGS) -ffile-prefix-map=$(CURDIR)=. $(filter-out -fsanitize%,$(CFLAGS) $(LDFLAGS)) \
		-fPIC -shared -Wl,-z,relro,-z,now -o $@ $<

HELPERS += $(LIBEXEC)/agentjail-guest $(LIBEXEC)/agentjail-guest.so
