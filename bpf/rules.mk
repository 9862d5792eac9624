# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The BPF objects, and the skeletons that embed them in the agent.

CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
BPF_ARCH ?= $(patsubst aarch64,arm64,$(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null))))

# Version 2 of the instruction set, because Linux 5.10 has no atomics beyond addition. The last
# directory has <asm/types.h>, which is the same on both architectures.
BPF_FLAGS = -target bpf -mcpu=v2 -std=gnu11 -O2 -g -Wall -Wextra $(if $(WERROR),-Werror) -Wno-unused-parameter \
	-fdebug-prefix-map='$(CURDIR)'=. -Iinclude $(LIBBPF_FLAGS) -idirafter /usr/include/$(shell uname -m)-linux-gnu
BPF_SOURCES := $(wildcard bpf/*.c bpf/*.h include/maps.h include/io_maps.h include/survey_maps.h include/estimate.h include/gpu_rules.h)
BPF_OBJECTS := ballast gpus programs
SKELETON := $(BPF_OBJECTS:%=$(BUILD)/generated/%.skel.h)

# Linking drops the DWARF and keeps the BTF. A bpftool from before Linux 5.13 cannot, which costs only space.
BPF_LINK = $(if $(findstring gen object,$(shell $(BPFTOOL) gen help 2>&1)),$(BPFTOOL) gen object $@ $@.debug,cp $@.debug $@)
$(BUILD)/bpf/%.bpf.o: $(BPF_SOURCES) $(wildcard vmlinux/*/vmlinux.h) $(LIBBPF_ARCHIVE) | build/checked
	$(call step,BPF)$(CLANG) $(BPF_FLAGS) -isystem vmlinux/$(*D) -c -o $@.debug bpf/$(*F).bpf.c && \
		$(BPF_LINK) $(mark)

$(SKELETON): $(BUILD)/generated/%.skel.h: $(BUILD)/bpf/$(BPF_ARCH)/%.bpf.o
	$(call step,GEN)$(BPFTOOL) gen skeleton $< >$@.new && mv $@.new $@

# Dependency files leave out system headers, which the skeletons count as.
$(call objects,user/measure) $(BUILD)/obj/tests/system/programs/probes-test.o: $(BUILD)/generated/ballast.skel.h
$(BUILD)/obj/user/apply/device_filter.o: $(BUILD)/generated/gpus.skel.h
$(BUILD)/obj/user/measure/program_time.o: $(BUILD)/generated/programs.skel.h

.PHONY: bpf-arm64
bpf-arm64: $(BPF_OBJECTS:%=$(BUILD)/bpf/arm64/%.bpf.o)
