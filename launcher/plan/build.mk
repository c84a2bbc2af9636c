# SPDX-License-Identifier: MIT
$(LIBEXEC)/agentjail-git $(LIBEXEC)/agentjail-edit: $(LIBEXEC)/%: launcher/plan/%
	$(INSTALL) -Dm755 $< $@

HELPERS += $(LIBEXEC)/agentjail-git $(LIBEXEC)/agentjail-edit
