# SPDX-License-Identifier: MIT
# The profiles' compiler runs on the build machine, which need not be the target.
CC_FOR_BUILD ?= cc
CFLAGS_FOR_BUILD ?= -O1
PKG_CONFIG_FOR_BUILD ?= pkg-config
TARGET := $(shell $(CC) -dumpmachine)

FILTERS = default strict nested floor gateway crowded inspector scanner reader relay
FILTER_COMPILER = $(O)/tools/compile-seccomp
FILTER_LIB = $(O)/libfilter.a
LAUNCHER_PARTS += $(FILTER_LIB)

$(O)/tools/%-seccomp: $(addprefix seccomp-profiles/,%.c profile.c profile.h) \
		$(foreach module,file memory report text,$(addprefix launcher/base/$(module),.c .h))
	@mkdir -p $(@D)
	$(CC_FOR_BUILD) -std=gnu17 -D_GNU_SOURCE -I. -Ilauncher $(WARNINGS) $(CPPFLAGS_FOR_BUILD) \
		$(CFLAGS_FOR_BUILD) $(LDFLAGS_FOR_BUILD) -o $@ $(filter %.c,$^) \
		$(shell $(PKG_CONFIG_FOR_BUILD) --cflags --libs libseccomp)

$(FILTERS:%=$(O)/gen/filter_%.c): $(O)/gen/filter_%.c: $(FILTER_COMPILER) \
		$(addprefix seccomp-profiles/,$(FILTERS) constants)
	@mkdir -p $(@D)
	$(FILTER_COMPILER) $(TARGET) seccomp-profiles/$* > $@

$(FILTER_LIB): $(addprefix $(O)/obj/seccomp-profiles/,filter.o) \
		$(FILTERS:%=$(O)/obj/$(O)/gen/filter_%.o)

$(SHARE)/containers/seccomp.json: $(O)/tools/export-seccomp \
		$(addprefix seccomp-profiles/,container default strict constants)
	@mkdir -p $(@D)
	$< seccomp-profiles/container > $@

$(SHARE)/containers/%: packaging/containers/%
	$(INSTALL) -Dm644 $< $@

DATA += $(addprefix $(SHARE)/containers/,seccomp.json apparmor job.yaml)

OCI_MAIN = $(O)/obj/seccomp-profiles/oci/main.o
$(O)/liboci.a: $(filter-out $(OCI_MAIN),$(call objects,seccomp-profiles/oci/*.c))

$(LIBEXEC)/agentjail-seccomp: $(OCI_MAIN) $(O)/liboci.a $(O)/libbase.a
	$(call link,libseccomp jansson)

HELPERS += $(LIBEXEC)/agentjail-seccomp
UNIT_ARCHIVES += $(O)/liboci.a
UNIT_PACKAGES += libseccomp
