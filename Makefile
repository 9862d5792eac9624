# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

ifdef LIBFUZZER
BUILD := build/fuzz
override CC = $(CLANG)
CFLAGS ?= -O1 -gline-tables-only
SANITIZERS := -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
else ifdef SANITIZE
BUILD := build/sanitize
CFLAGS ?= -O1 -g1
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else ifdef COVERAGE
BUILD := build/coverage
override CC = gcc
CFLAGS ?= -Og --coverage
else
BUILD := build
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
endif

# A newer compiler's warnings must not stop a release build. For any other goal they are errors.
RELEASE_GOALS := all manuals install uninstall deb rpm portable clean demo shell build/%
WERROR ?= $(if $(filter-out $(RELEASE_GOALS),$(MAKECMDGOALS)),1)
export WERROR

WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror) -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wvla -Wundef -Wno-unused-parameter
# gcc 10 takes some designated initializers for positional ones.
WARNINGS += $(if $(filter 10 10.%,$(shell command $(CC) -dumpversion 2>/dev/null)),-Wno-missing-field-initializers)
PREPROCESS := -std=gnu11 -D_GNU_SOURCE -include include/glibc.h -Iuser -Iinclude -Itests -isystem $(BUILD)/generated
COMPILE = $(CC) $(PREPROCESS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(SANITIZERS) \
	-ffunction-sections -fdata-sections -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -Wl,--as-needed,--gc-sections,-z,relro,-z,now
LIBS := -lbpf -lsystemd -ljansson -lncursesw -ltinfo -lsqlite3 -lz -lmicrohttpd -lm -lrt -pthread

# Starts a recipe: one short line in place of the command, which V=1 shows.
SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))
step = $(if $(V),,@)mkdir -p $(@D) && $(if $(V)$(SILENT),,printf '  %-6s%s\n' $(1) $(or $(2),$@) && )
# Ends a compiler's recipe. What was compiled without -Werror is marked, and compiled again when that is on.
mark = && $(if $(WERROR),rm -f,touch) $@.lenient
PARALLEL = --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(addsuffix /*.c,$(1))))
programs = $(patsubst %.c,$(BUILD)/%,$(wildcard $(1)))

LIBRARY := $(BUILD)/libballast.a
TEST_LIBRARY := $(BUILD)/libtesting.a
PROGRAMS := $(BUILD)/ballast $(BUILD)/ballastd $(BUILD)/ballast-cluster
PROGRAMS += $(BUILD)/ballast-history $(BUILD)/ballast-launch $(BUILD)/ballast-metrics $(BUILD)/ballast-restore
PROGRAMS += $(BUILD)/ballast-gpu $(BUILD)/ballast-hook $(BUILD)/ballast-slurm $(BUILD)/ballast-top
PROGRAMS += $(BUILD)/ballast-recording
UNIT_TESTS := $(call programs,tests/unit/test_*.c tests/sim/test_*.c)
TEST_PROGRAMS := $(call programs,tests/system/programs/*.c)

.PHONY: all unit unit-programs test-programs demo-programs test demo shell clean
.SECONDARY:
all: $(PROGRAMS)

.PHONY: again
ifneq ($(WERROR),)
$(basename $(shell find $(BUILD) -name '*.lenient' 2>/dev/null)): again
endif

include packaging/libbpf.mk
-include bpf/rules.mk
include user/slurm/rules.mk

# Names every missing package at once, before a compiler can stumble over the first.
build/checked: tools/packages tools/check-versions
	@CC='$(CC) $(CPPFLAGS)' CLANG='$(CLANG)' BPFTOOL='$(BPFTOOL)' tools/setup --check build
	@CC='$(CC) $(CPPFLAGS)' CLANG='$(CLANG)' BPFTOOL='$(BPFTOOL)' tools/check-versions
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/%.o: %.c | build/checked
	$(call step,CC,$<)$(COMPILE) -c -o $@ $< $(mark)

$(LIBRARY): $(filter %/environment.o,$(call objects,user/launch))
$(LIBRARY): $(call objects,user/base user/config user/policy user/policy/* user/measure user/apply)
$(LIBRARY): $(filter-out %/main.o,$(call objects,user/command user/history user/metrics user/recording))
$(TEST_LIBRARY): $(filter-out $(BUILD)/obj/tests/sim/test_%,$(call objects,tests/support tests/sim))
$(BUILD)/%.a:
	$(call step,AR)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/ballast: $(filter-out $(BUILD)/obj/user/cli/top/%,$(call objects,user/cli user/cli/*)) $(LIBRARY)
$(BUILD)/ballast-top: $(call objects,user/cli/*) $(LIBRARY)
$(BUILD)/ballastd: $(call objects,user/agent user/agent/*) $(LIBRARY)
$(BUILD)/ballast-cluster: $(call objects,user/cluster) $(LIBRARY)
$(BUILD)/ballast-cluster: LIBS += -lcurl
$(BUILD)/ballast-gpu: $(call objects,user/gpu) $(LIBRARY)
$(BUILD)/ballast-gpu: LIBS += -ldl
$(BUILD)/ballast-history: $(BUILD)/obj/user/history/main.o $(LIBRARY)
$(BUILD)/ballast-hook: $(call objects,user/hook) $(LIBRARY)
$(BUILD)/ballast-launch: $(call objects,user/launch) $(LIBRARY)
$(BUILD)/ballast-metrics: $(BUILD)/obj/user/metrics/main.o $(LIBRARY)
$(BUILD)/ballast-recording: $(BUILD)/obj/user/recording/main.o $(LIBRARY)
$(BUILD)/ballast-restore: $(call objects,user/restore) $(LIBRARY)
$(BUILD)/ballast-slurm: $(filter-out %/spank_ballast.o,$(call objects,user/slurm)) $(LIBRARY)
$(PROGRAMS):
	$(call step,LINK)$(LINK) -o $@ $^ $(LIBS)

# These run once, so optimising them takes longer than it saves.
$(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/tests/agent/test_%.o $(BUILD)/obj/tests/agent/recorded/%.o: COMPILE += -Og

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(TEST_LIBRARY) $(LIBRARY)
	$(call step,LINK)$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBS) -lcmocka

include tests/agent/rules.mk

test-programs: $(TEST_PROGRAMS)
$(TEST_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(LIBRARY)
	$(call step,LINK)$(LINK) -o $@ $^ $(LIBS)

# Tests start these two all the time, and under emulation the dynamic linker doubles that cost.
$(addprefix $(BUILD)/tests/system/programs/,json workload): LIBS := -static -ljansson -lm -pthread
$(filter %-test,$(TEST_PROGRAMS)): LIBS += -lcmocka
$(BUILD)/tests/system/programs/terminal: LIBS += -lutil
$(BUILD)/tests/system/programs/openmp: LIBS += -fopenmp
$(BUILD)/obj/tests/system/programs/openmp.o: PREPROCESS += -fopenmp

export BALLAST_CASES ?= $(realpath ../shared/cases)

unit-programs: $(UNIT_TESTS)
unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

.PHONY: host
host: all test-programs
	@BALLAST_BUILD=$(BUILD) bats --print-output-on-failure $(if $(HOST),tests/host/$(HOST).bats,tests/host)

KERNELS ?= 5.10 6.1 6.12 backports $(if $(MATRIX),6.1-arm64 6.12-arm64-16k)
KERNEL ?= 6.1
GUESTS ?= 2
MATRIX = $(if $(filter check,$@),,$(or $(EXTRA),$(filter matrix,$@)))

.PHONY: check matrix
check test matrix:
	@tools/setup build test fuzz deb $(if $(filter check,$@),,guest) $(if $(MATRIX),platforms rpm)
	@$(MAKE) $(PARALLEL) SANITIZE= all unit-programs test-programs build/bench
	@MAKEFLAGS= BALLAST_GUESTS=$(GUESTS) BALLAST_RESUME=$(RESUME) BALLAST_ONLY='$(value ONLY)' \
		tools/test $(if $(filter check,$@),check,$(if $(MATRIX),matrix,$@) $(KERNELS))

# What tests/system/upgrade.bats upgrades from. Unoptimised, which halves the time to build it.
FIRST_RELEASE := 2a7a586
OLD_PROGRAMS := ballast ballast-history ballast-metrics ballastd

.PHONY: first-release
first-release: build/first-release/ballastd
build/first-release/ballastd:
	@git cat-file -e '$(FIRST_RELEASE)^{commit}' || \
		{ echo 'The upgrade test needs commit $(FIRST_RELEASE): git fetch --unshallow' >&2; exit 1; }
	@set -e; rm -rf $(@D); mkdir -p $(@D)/source; git archive $(FIRST_RELEASE) | tar -x -C $(@D)/source; \
		MAKEFLAGS= make -s -j$$(nproc) -C $(@D)/source SANITIZE= CFLAGS=-O0 $(addprefix build/,$(OLD_PROGRAMS)); \
		mv -t $(@D) $(addprefix $(@D)/source/build/,$(OLD_PROGRAMS)); rm -r $(@D)/source

KILLS ?= 200
CUTS ?= 50
MINUTES ?= 30
SEED ?= 1

# docs/internals/survival.md describes these.
SURVIVAL = MAKEFLAGS= BALLAST_TEST_KILLS=$(KILLS) BALLAST_TEST_CUTS=$(CUTS) BALLAST_TEST_MINUTES=$(MINUTES) \
	BALLAST_TEST_SEED=$(SEED) BALLAST_TEST_KERNEL=$(KERNEL)
LONG_SYSTEM_TEST = $(SURVIVAL) tools/system-test --kernel $(KERNEL) --timeout 0

.PHONY: survival-programs kills kills-plain kills-systemd kills-v1 power-cuts soak
survival-programs:
	@tools/setup build guest test
	@$(MAKE) $(PARALLEL) SANITIZE= all test-programs

kills: kills-plain kills-systemd kills-v1
kills-plain kills-systemd kills-v1: kills-%: survival-programs
	@$(LONG_SYSTEM_TEST) --guest $(subst v1,cgroup=v1,$*) kills_everything

power-cuts: survival-programs
	@$(SURVIVAL) bats --tap --timing tests/platforms/power_cuts.bats

soak: survival-programs
	@$(LONG_SYSTEM_TEST) soak

# A recipe, so that make does not report having nothing to do.
all unit-programs test-programs demo-programs:
	@:

demo-programs: $(filter-out %-test,$(TEST_PROGRAMS))
demo shell:
	@tools/setup build guest
	@$(MAKE) $(PARALLEL) SANITIZE= all demo-programs
	@tools/guest/run --kernel $(KERNEL) $(if $(filter demo,$@),--terminal tools/demo/play)

include tests/containers/rules.mk
include tests/fuzz/rules.mk
include tests/gpu/rules.mk
include tests/system/rules.mk
-include tests/system/module/rules.mk
include tools/bench/rules.mk
include tools/bench/guard/rules.mk
include tools/cluster/rules.mk
include tools/lint.mk
include tools/pictures/rules.mk
include tools/plot/rules.mk
include packaging/rules.mk

clean:
	rm -rf build

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
