# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Where the system's libbpf is too old: its source, in ./libbpf or in LIBBPF=DIR, is linked into the agent.

LIBBPF ?= $(wildcard libbpf)
export LIBBPF

ifneq ($(LIBBPF),)
LIBBPF_SOURCES := $(wildcard $(LIBBPF)/src/*.c)
$(if $(LIBBPF_SOURCES),,$(error $(LIBBPF) is not libbpf's source: it has no src/*.c))

LIBBPF_ARCHIVE := $(BUILD)/libbpf/libbpf.a
# Its headers need a <linux/bpf.h> as new as they are.
LIBBPF_FLAGS := -isystem $(BUILD)/libbpf/include
PREPROCESS += $(LIBBPF_FLAGS)
LINK += -L$(BUILD)/libbpf
LIBS += -lelf -lz

$(LIBBPF_ARCHIVE): $(patsubst $(LIBBPF)/src/%.c,$(BUILD)/libbpf/%.o,$(LIBBPF_SOURCES))
$(BUILD)/libbpf/%.o: $(LIBBPF)/src/%.c | build/checked $(BUILD)/libbpf/include
	$(call step,CC,$<)$(CC) -std=gnu89 $(CPPFLAGS) $(CFLAGS) -w -D_LARGEFILE64_SOURCE -D_FILE_OFFSET_BITS=64 \
		-I$(LIBBPF)/include -I$(LIBBPF)/include/uapi -ffunction-sections -c -o $@ $<

$(call objects,user/* user/*/* tests/* tests/*/* tools/*): | $(BUILD)/libbpf/include
$(BUILD)/libbpf/include: $(wildcard $(LIBBPF)/src/*.h)
	$(call step,COPY)rm -rf $@ && mkdir -p $@/bpf $@/linux && cp $^ $@/bpf && \
		cp $(addprefix $(LIBBPF)/include/uapi/linux/,bpf.h bpf_common.h btf.h) $@/linux
endif
