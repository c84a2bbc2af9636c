# SPDX-License-Identifier: MIT
REGISTRY_MAIN = $(O)/obj/launcher/registry/main.o

$(O)/libregistry.a: $(filter-out $(REGISTRY_MAIN),$(call folders,registry))

$(LIBEXEC)/agentjail-registries: $(REGISTRY_MAIN) $(O)/libregistry.a \
		$(call objects,launcher/policy/secret_value.c launcher/policy/proxy_route.c) \
		$(O)/libformats.a $(O)/libbase.a
	$(call link,expat libcrypto) -pthread

HELPERS += $(LIBEXEC)/agentjail-registries
UNIT_ARCHIVES += $(O)/libregistry.a
UNIT_PACKAGES += expat libcrypto
