# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# make install, uninstall, deb, rpm and portable.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
UNITDIR ?= $(PREFIX)/lib/systemd/system

VERSION := $(shell sed -n 's/.*BALLAST_VERSION "\(.*\)"/\1/p' include/version.h)
MANUALS := $(addprefix $(BUILD)/man/,ballast.1 ballast.conf.5 ballastd.8 \
	$(addsuffix .8,$(notdir $(filter $(BUILD)/ballast-%,$(PROGRAMS)))))
HELPERS := $(filter %-history %-hook %-launch %-metrics %-recording %-restore %-slurm %-top,$(PROGRAMS))
UNITS := $(notdir $(wildcard packaging/*.service))
CONFIG := $(DESTDIR)/etc/ballast/ballast.conf

.PHONY: install uninstall manuals deb rpm portable
all: manuals
manuals: $(MANUALS)

# The pages are made from --help and from the manual, so that they cannot fall behind either.
# A build for another architecture takes the help from the native one.
HELP_FROM ?= $(BUILD)
scdoc = >$@.scd && scdoc <$@.scd >$@.new && mv $@.new $@
$(BUILD)/man/ballast.conf.5: docs/reference/settings.md packaging/man/from-markdown.awk | build/checked
	$(call step,MAN)awk -v version=$(VERSION) -f packaging/man/from-markdown.awk $< $(scdoc)
$(BUILD)/man/%.1: $(HELP_FROM)/% packaging/man/from-help
	$(call step,MAN)packaging/man/from-help $< 1 $(VERSION) $(scdoc)
$(BUILD)/man/%.8: $(HELP_FROM)/% packaging/man/from-help
	$(call step,MAN)packaging/man/from-help $< 8 $(VERSION) $(scdoc)

# The launcher looks for them beside itself.
STAND_INS := $(patsubst packaging/%,$(BUILD)/%,$(wildcard packaging/slurm-stand-ins/*))
all: $(STAND_INS)
$(STAND_INS): $(BUILD)/%: packaging/%
	$(call step,COPY)install $< $@

install: all
	install -D -t $(DESTDIR)$(PREFIX)/bin $(filter-out $(HELPERS) %/ballastd,$(PROGRAMS))
	install -D -t $(DESTDIR)$(PREFIX)/sbin $(BUILD)/ballastd
	install -D -t $(DESTDIR)$(PREFIX)/libexec/ballast $(HELPERS)
	ln -sf ../../bin/ballast-gpu $(DESTDIR)$(PREFIX)/libexec/ballast/ballast-gpu
	install -D -t $(DESTDIR)$(PREFIX)/libexec/ballast/slurm-stand-ins $(STAND_INS)
	$(if $(SPANK_PLUGIN),install -D -m 644 -t $(DESTDIR)$(LIBDIR)/ballast $(SPANK_PLUGIN))
	$(foreach section,1 5 8,install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man$(section) \
		$(filter %.$(section),$(MANUALS)) &&) true
	install -D -m 644 packaging/ballast.bash $(DESTDIR)$(PREFIX)/share/bash-completion/completions/ballast
	install -D -m 644 packaging/sysusers.conf $(DESTDIR)$(PREFIX)/lib/sysusers.d/ballast.conf
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/doc/ballast README.md CONTRIBUTING.md
	cp -R docs $(DESTDIR)$(PREFIX)/share/doc/ballast/
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/ballast packaging/monitoring/*
	install -t $(DESTDIR)$(PREFIX)/libexec/ballast packaging/slurm/*
	install -d $(DESTDIR)$(UNITDIR)
	$(foreach unit,$(UNITS),sed 's|=/usr/|=$(PREFIX)/|' packaging/$(unit) >$(DESTDIR)$(UNITDIR)/$(unit) &&) true
	test -e $(CONFIG) || install -D -m 644 packaging/ballast.conf $(CONFIG)
	test -d $(dir $(CONFIG))conf.d || install -d $(dir $(CONFIG))conf.d

# Settings and history stay.
uninstall:
	rm -rf $(addprefix $(DESTDIR)$(UNITDIR)/,$(UNITS)) $(DESTDIR)$(LIBDIR)/ballast \
		$(addprefix $(DESTDIR)$(PREFIX)/,bin/ballast bin/ballast-cluster bin/ballast-gpu sbin/ballastd \
		libexec/ballast lib/sysusers.d/ballast.conf share/ballast share/doc/ballast \
		share/bash-completion/completions/ballast \
		$(foreach page,$(notdir $(MANUALS)),share/man/man$(subst .,,$(suffix $(page)))/$(page)))

deb rpm: %: build/packages/%.made
PACKAGED := $(shell find Makefile README.md CONTRIBUTING.md bpf docs include packaging user vmlinux -type f)
build/packages/%.made: $(PACKAGED)
	@tools/setup build $*
	@MAKEFLAGS= WERROR= packaging/build-package $* $(VERSION)
	@touch $@

# make portable [ARCH=arm64]
ARCH := $(patsubst x86_64,amd64,$(BPF_ARCH))
portable: build/packages/portable-$(ARCH).made
build/packages/portable-$(ARCH).made: $(PACKAGED)
	@tools/setup build portable $(if $(filter-out $(BPF_ARCH),$(ARCH:amd64=x86_64)),cross)
	@MAKEFLAGS= WERROR= packaging/portable/build $(ARCH) $(VERSION)
	@touch $@

# For the tests: what is committed, cloned and built in a directory that is then removed.
.PHONY: fresh-clone
fresh-clone: build/packages/fresh-clone.tar
build/packages/fresh-clone.tar: $(wildcard .git/logs/HEAD)
	@set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; mkdir -p build/packages; \
		git clone --quiet . $$work/ballast; MAKEFLAGS= WERROR= make -s -j$$(nproc) -C $$work/ballast; \
		tar -C $$work --exclude=.git --exclude=obj --exclude='*.a' -cf build/packages/fresh-clone.tar ballast
