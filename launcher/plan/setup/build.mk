# SPDX-License-Identifier: MIT
DATA += $(SHARE)/node/root-owned.cjs
$(SHARE)/node/root-owned.cjs: launcher/plan/setup/agentjail-root-owned.cjs
	$(INSTALL) -Dm644 $< $@
