# SPDX-License-Identifier: MIT
# One Criterion program for each file in this folder. Archives supply only what a test uses.
UNIT_TESTS = $(patsubst tests/unit/%.c,$(O)/tests/%,$(wildcard tests/unit/test_*.c))
UNIT_ARCHIVES += $(O)/libscanner.a $(LAUNCHER_ARCHIVES)

# Criterion finds its tests in sections that nothing refers to.
$(O)/tests/test_%: $(O)/obj/tests/unit/test_%.o $(UNIT_ARCHIVES)
	$(call link,criterion $(LAUNCHER_PACKAGES) $(UNIT_PACKAGES)) -pthread -Wl,--no-gc-sections
$(O)/tests/test_cli: $(O)/obj/cli/parser.o

check-unit: all $(UNIT_TESTS)
	@AGENTJAIL_BUILD='$(abspath $(O))' tests/unit/run $(UNIT_TESTS)

.PHONY: check-unit
