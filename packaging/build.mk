# SPDX-License-Identifier: MIT
include packaging/address.mk

BASH_COMPLETION_DIR ?= $(DATADIR)/bash-completion/completions
ZSH_COMPLETION_DIR ?= $(DATADIR)/zsh/site-functions
FISH_COMPLETION_DIR ?= $(DATADIR)/fish/vendor_completions.d

DIST = agentjail-$(VERSION)
TARBALL = $(O)/$(DIST).tar.gz
SOURCE_DATE_EPOCH ?= $(shell test -e .git && git log -1 --format=%ct || stat -c %Y Makefile)

# The profile is only shipped here: loading it is for a package, or for the administrator.
install: install-extras
install-extras:
	$(INSTALL) -Dm644 packaging/completions/agentjail.bash '$(DESTDIR)$(BASH_COMPLETION_DIR)/agentjail'
	$(INSTALL) -Dm644 -t '$(DESTDIR)$(ZSH_COMPLETION_DIR)' packaging/completions/_agentjail
	$(INSTALL) -Dm644 -t '$(DESTDIR)$(FISH_COMPLETION_DIR)' packaging/completions/agentjail.fish
	$(INSTALL) -Dm644 -t '$(DESTDIR)$(DATADIR)/agentjail/apparmor' packaging/apparmor/agentjail

dist:
	@mkdir -p $(O)
	printf '%s\n' $(SOURCES) | tar --create --files-from=- --format=ustar --transform='s,^,$(DIST)/,S' \
		--owner=0 --group=0 --numeric-owner --mode=u+w,go=rX --mtime=@$(SOURCE_DATE_EPOCH) \
		--use-compress-program='gzip -9n' --file=$(TARBALL)

# Text for the right side of a sed command s|||, in single quotes.
replacement = $(subst ','\'',$(subst |,\|,$(subst &,\&,$(1))))

# The recipes, filled in and beside their tarball. With no HOMEPAGE, the lines that need one go.
recipes: dist
	rm -rf $(O)/recipes && mkdir $(O)/recipes
	cp -R $(TARBALL) packaging/debian packaging/agentjail.spec packaging/PKGBUILD $(O)/recipes
	find $(O)/recipes -type f ! -name '*.gz' -exec sed -i -e 's|@MAINTAINER@|$(call replacement,$(MAINTAINER))|' \
		-e '$(if $(HOMEPAGE),s|@HOMEPAGE@|$(call replacement,$(HOMEPAGE))|,/@HOMEPAGE@/d)' \
		-e "s|@SHA256@|$$(sha256sum <$(TARBALL) | cut -c-64)|" {} +

# The packages are built from the tarball, and with Debian's flags rather than this make's.
deb: recipes
	rm -rf $(O)/deb && mkdir $(O)/deb && tar -xf $(TARBALL) -C $(O)/deb
	cp $(TARBALL) $(O)/deb/agentjail_$(VERSION).orig.tar.gz
	cp -R $(O)/recipes/debian $(O)/deb/$(DIST)
	cd $(O)/deb/$(DIST) && env -u MAKEFLAGS -u MAKELEVEL -u O -u CI dpkg-buildpackage --no-sign
	lintian --info --pedantic --fail-on error,warning $(O)/deb/*.changes
	@ls $(O)/deb/*.deb

# What the packages run: integration tests that need no agent, no network and no root.
CORE_TESTS = egress files guard policy process secrets
check-core:
	@tests/integration/run $(CORE_TESTS)

.PHONY: install-extras dist recipes deb check-core
