# SPDX-License-Identifier: MIT
SCANNER_MAIN = $(O)/obj/launcher/scanner/main.o
SCANNER_PACKAGES = jansson zlib

$(O)/libscanner.a: $(filter-out $(SCANNER_MAIN),$(call folders,scanner))

$(LIBEXEC)/agentjail-scanner: $(SCANNER_MAIN) $(O)/libscanner.a $(O)/libformats.a $(FILTER_LIB) \
		$(O)/libbase.a
	$(call link,$(SCANNER_PACKAGES))

HELPERS += $(LIBEXEC)/agentjail-scanner
