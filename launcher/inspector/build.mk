# SPDX-License-Identifier: MIT
INSPECTOR_OBJECTS = $(call objects,launcher/inspector/*.c)
INSPECTOR_MAIN = $(O)/obj/launcher/inspector/main.o
INSPECTOR_PACKAGES = libssl libcrypto libnghttp2 jansson zlib

$(INSPECTOR_OBJECTS): ALL_CPPFLAGS += $(shell $(PKG_CONFIG) --cflags $(INSPECTOR_PACKAGES))
$(O)/libinspector.a: $(filter-out $(INSPECTOR_MAIN),$(INSPECTOR_OBJECTS))

$(LIBEXEC)/agentjail-inspector: $(INSPECTOR_MAIN) $(O)/libinspector.a \
		$(O)/libformats.a $(FILTER_LIB) $(O)/libbase.a
	$(call link,$(INSPECTOR_PACKAGES))

HELPERS += $(LIBEXEC)/agentjail-inspector
UNIT_ARCHIVES += $(O)/libinspector.a
UNIT_PACKAGES += $(INSPECTOR_PACKAGES)

DATA += $(SHARE)/python/certifi.py
$(SHARE)/python/certifi.py: launcher/inspector/certifi.py
	$(INSTALL) -Dm644 $< $@
