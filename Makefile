# SPDX-License-Identifier: MIT
VERSION = 0.2.0

# `make deps GOAL...` installs what those goals need. A new make then builds them, since only that
# one sees the compilers and libraries that have just arrived.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
GOALS = $(filter-out deps,$(MAKECMDGOALS))
.PHONY: $(MAKECMDGOALS)
deps:
	@scripts/install-deps $(GOALS)
	@$(if $(GOALS),$(MAKE) --no-print-directory $(GOALS))
$(GOALS): deps
	@:
else

# docs/packaging.md describes every variable. GNU's lower-case names work too.
PREFIX ?= $(or $(prefix),/usr/local)
BINDIR ?= $(or $(bindir),$(PREFIX)/bin)
LIBEXECDIR ?= $(or $(libexecdir),$(PREFIX)/libexec)
DATADIR ?= $(or $(datadir),$(PREFIX)/share)
MANDIR ?= $(or $(mandir),$(DATADIR)/man)
SYSCONFDIR ?= $(or $(sysconfdir),/etc)
SYSTEMD_UNIT_DIR ?= $(PREFIX)/lib/systemd/system

PKG_CONFIG ?= pkg-config
INSTALL ?= install
CFLAGS ?= -O2 -g

# The build tree has the shape of an installed one, and both find their parts by relative paths.
O ?= build
LIBEXEC = $(O)/libexec/agentjail
SHARE = $(O)/share/agentjail

WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	-Wwrite-strings $(if $(WERROR),-Werror)
FORTIFY = $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
# A library that is missing is an error only for the files that include it.
PACKAGE_FLAGS := $(patsubst -I%,-isystem %,$(shell for package in jansson expat zlib openssl libnghttp2 libbpf criterion; \
	do $(PKG_CONFIG) --cflags $$package; done 2>/dev/null))
ALL_CPPFLAGS = -D_GNU_SOURCE -I. -Ilauncher -I$(O)/gen $(PACKAGE_FLAGS) $(FORTIFY) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu17 $(WARNINGS) -fPIE -fstack-protector-strong -fstack-clash-protection \
	-ffunction-sections -fdata-sections -ffile-prefix-map=$(CURDIR)=. $(OBJECT_CFLAGS)
OBJECT_CFLAGS = $(CFLAGS)
ALL_LDFLAGS = -pie -Wl,-z,relro,-z,now,--as-needed,--gc-sections $(LDFLAGS)

# Every file of the project, in a checkout or in an unpacked tarball.
SOURCES = $(sort $(wildcard $(shell test -e .git && git ls-files || \
	find . \( -path './build*' -o -path './$(O)' -o -name .git \) -prune -o -type f -print | cut -c3-)))

objects = $(patsubst %.c,$(O)/obj/%.o,$(sort $(wildcard $(1))))
libs = $(shell $(PKG_CONFIG) --libs $(1))
compile = mkdir -p $(@D) && $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<
# $(call link,PACKAGES) links the rule's prerequisites with those pkg-config packages.
link = mkdir -p $(@D) && $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) \
	$(if $(filter %.a,$^),-Wl$(comma)--start-group $(filter %.a,$^) -Wl$(comma)--end-group) \
	$(if $(1),$(call libs,$(1))) $(LDLIBS)
comma = ,

.DEFAULT_GOAL = all
.DELETE_ON_ERROR:
.SECONDARY:

# Each part's build.mk adds to these.
HELPERS =
LAUNCHER_PARTS =
DATA = $(addprefix $(SHARE)/,$(wildcard profiles/*.conf profiles/*/*.conf))
MANPAGES = $(wildcard man/*.[1-8])

$(O)/obj/%.o: %.c $(O)/gen/config.h
	$(compile)

$(O)/lib%.a:
	rm -f $@ && $(AR) qcsD $@ $^

$(SHARE)/%: %
	$(INSTALL) -Dm644 $< $@

from_bindir = $(shell realpath -ms --relative-to='$(BINDIR)' '$(1)')
$(O)/gen/config.h: FORCE
	@mkdir -p $(@D)
	@printf '#define %s "%s"\n' VERSION '$(VERSION)' SYSCONFDIR '$(SYSCONFDIR)' \
		LIBEXEC_FROM_BIN '$(call from_bindir,$(LIBEXECDIR))' \
		DATA_FROM_BIN '$(call from_bindir,$(DATADIR))' > $@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

# $(call folders,NAMES) is the objects of those folders of launcher/, with their subfolders.
folders = $(call objects,$(foreach name,$(1),launcher/$(name)/*.c launcher/$(name)/*/*.c))
# Most of this code runs once, so its size in memory counts for more than its speed.
$(call objects,cli/*.c) $(call folders,host policy plan init tiers supervisor review tools scanner): \
	OBJECT_CFLAGS = $(patsubst -O2,-Os -fno-asynchronous-unwind-tables,$(CFLAGS))
$(O)/libbase.a: $(call folders,base proto confine host)
$(O)/libformats.a: $(call folders,formats)
$(O)/liblauncher.a: $(filter-out $(O)/obj/launcher/tiers/guest/%, \
	$(call folders,policy plan init tiers supervisor review tools))
LAUNCHER_PARTS += $(O)/libformats.a

include $(wildcard seccomp-profiles/build.mk bpf/build.mk launcher/*/build.mk launcher/*/*/build.mk)

LAUNCHER_PACKAGES = jansson zlib
LAUNCHER_ARCHIVES = $(O)/liblauncher.a $(LAUNCHER_PARTS) $(O)/libbase.a
$(O)/libcli.a: $(filter-out %main.o %/commands.o,$(call objects,cli/*.c))
$(O)/obj/cli/command_names.o: cli/commands.c $(O)/gen/config.h
	$(compile) -DWITHOUT_FUNCTIONS

$(O)/bin/agentjail: $(O)/obj/cli/main.o $(O)/obj/cli/command_names.o $(O)/libcli.a $(LAUNCHER_ARCHIVES)
	$(call link,zlib) -pthread

$(LIBEXEC)/agentjail-tools: $(call objects,cli/tools_main.c cli/commands.c) $(O)/libcli.a $(LAUNCHER_ARCHIVES)
	$(call link,$(LAUNCHER_PACKAGES)) -pthread
HELPERS += $(LIBEXEC)/agentjail-tools

all: $(O)/bin/agentjail $(HELPERS) $(DATA)

include $(wildcard tests/build.mk tests/*/build.mk packaging/build.mk packaging/*/build.mk)

man_target = $(DESTDIR)$(MANDIR)/man$(subst .,,$(suffix $(1)))/$(notdir $(1))
install: all
	$(INSTALL) -Dm755 -t '$(DESTDIR)$(BINDIR)' $(O)/bin/agentjail
	$(INSTALL) -Dm755 -t '$(DESTDIR)$(LIBEXECDIR)/agentjail' $(HELPERS)
	for f in $(DATA:$(SHARE)/%=%); do \
		$(INSTALL) -Dm644 $(SHARE)/$$f '$(DESTDIR)$(DATADIR)/agentjail/'$$f || exit; done
	$(foreach page,$(MANPAGES),$(INSTALL) -Dm644 $(page) '$(call man_target,$(page))' &&) true

# Parts may add steps to `install`, so a trial installation says what there is to remove.
uninstall:
	rm -rf $(O)/trial && $(MAKE) -s install DESTDIR='$(abspath $(O))/trial'
	(cd $(O)/trial && find . ! -type d) | while read -r f; do rm -f '$(DESTDIR)'"$${f#.}" || exit; done
	rm -rf $(O)/trial
	for d in '$(DESTDIR)$(LIBEXECDIR)/agentjail' '$(DESTDIR)$(DATADIR)/agentjail'; do \
		if [ -d "$$d" ]; then find "$$d" -type d -empty -delete; fi; done

clean:
	rm -rf $(O)

.PHONY: all install uninstall clean FORCE
-include $(shell find $(O)/obj -name '*.d' 2>/dev/null)
endif
