# SPDX-License-Identifier: MIT
$(LIBEXEC)/agentjail-ssh: $(call objects,launcher/git_ssh/client.c) $(O)/libbase.a
	$(call link)

$(LIBEXEC)/agentjail-ssh-relay: $(call objects,launcher/git_ssh/relay.c launcher/inspector/push_notes.c) \
		$(O)/libformats.a $(FILTER_LIB) $(O)/libbase.a
	$(call link)

HELPERS += $(LIBEXEC)/agentjail-ssh $(LIBEXEC)/agentjail-ssh-relay
