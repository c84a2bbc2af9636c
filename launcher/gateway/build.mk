# SPDX-License-Identifier: MIT
GATEWAY_OBJECTS = $(call objects,launcher/gateway/*.c)
GATEWAY_MAIN = $(O)/obj/launcher/gateway/main.o

$(O)/libgateway.a: $(filter-out $(GATEWAY_MAIN),$(GATEWAY_OBJECTS))

$(LIBEXEC)/agentjail-gateway: $(GATEWAY_MAIN) $(O)/libgateway.a $(O)/libformats.a $(FILTER_LIB) \
		$(O)/libbase.a
	$(call link)

HELPERS += $(LIBEXEC)/agentjail-gateway
UNIT_ARCHIVES += $(O)/libgateway.a
