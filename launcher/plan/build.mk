$(LIBEXEC)/agentjail-git: launcher/plan/agentjail-git
	$(INSTALL) -Dm755 $< $@

HELPERS += $(LIBEXEC)/agentjail-git
