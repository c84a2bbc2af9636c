$(LIBEXEC)/agentjail-root-owned.cjs: launcher/plan/setup/agentjail-root-owned.cjs
	$(INSTALL) -Dm644 $< $@

HELPERS += $(LIBEXEC)/agentjail-root-owned.cjs
