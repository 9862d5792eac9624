# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# make lint [FILES='a.c b.bats']. Each file that passes leaves a stamp, and is checked again only
# when it, a header that it includes or the rules change.

LINT_TREE = $(shell find $(wildcard .ci CONTRIBUTING.md README.md bpf docs include packaging tests tools user) -type f)
FILES := $(LINT_TREE)
LINT_C = $(filter %.c %.h,$(FILES))
LINT_SHELL = $(sort $(filter %.bats %.bash %.sh,$(FILES)) \
	$(shell grep -lE '^.(!.*sh$$| shellcheck shell=)' $(FILES) </dev/null))
stamps = $(patsubst %,build/lint/%.$(1),$(2))

.PHONY: lint lint-files
lint:
	@tools/setup build guest lint
	@$(MAKE) $(PARALLEL) --keep-going --output-sync lint-files

ifneq ($(filter lint-files,$(MAKECMDGOALS)),)
lint-files: $(call stamps,format,$(LINT_C)) $(call stamps,shell,$(LINT_SHELL)) \
	$(call stamps,tidy,$(filter %.bpf.c,$(LINT_C)) $(filter-out bpf/% %.h,$(LINT_C))) \
	$(if $(SKELETON),bpf-arm64) $(call objects,user/* user/*/*)
	@! grep -L SPDX-License-Identifier Makefile $(LINT_C) $(LINT_SHELL) | \
		sed 's/$$/: no SPDX line/' | grep .
	@tools/check-assertions $(filter tests/%.bats tests/%.bash,$(FILES))
	@tools/check-links $(filter %.md,$(FILES))
	@tools/check-includes
	@tools/check-calls $(BUILD)/obj
	@echo 'lint: clean'

-include $(shell find build/lint -name '*.d' 2>/dev/null)
endif

build/lint/%.format: % .clang-format
	@mkdir -p $(@D)
	@clang-format --dry-run --Werror $<
	@touch $@

build/lint/%.shell: % .shellcheckrc
	$(call step,CHECK,$<)shellcheck $(if $(filter %.bash,$<),--shell=bash) $<
	@touch $@

# Without carets, clang does not count the warnings that it hid in system headers.
# The analyser's usual budget for a function takes six times as long, and reaches 2% more of the code.
TIDY = clang-tidy --quiet $< -- -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=40000

build/lint/%.bpf.c.tidy: %.bpf.c $(BPF_SOURCES) .clang-tidy
	$(call step,TIDY,$<)$(TIDY) $(BPF_FLAGS) -isystem vmlinux/$(BPF_ARCH)
	@touch $@

# Against the headers of the guest's 6.1.
build/lint/tests/system/module/%.c.tidy: tests/system/module/%.c .clang-tidy
	$(call step,TIDY,$<)$(TIDY) $$(tests/system/module/build 6.1 --flags)
	@touch $@

build/lint/%.c.tidy: %.c .clang-tidy | $(SKELETON)
	$(call step,TIDY,$<)$(TIDY) $(PREPROCESS)
	@$(CC) $(PREPROCESS) -MM -MP -MT $@ -MF $@.d $<
	@touch $@
