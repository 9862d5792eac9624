# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# make fuzz [FUZZ='units layout'] [FUZZ_SECONDS=600]. The targets are built with LIBFUZZER=1.

FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600

.PHONY: fuzz fuzz-programs
fuzz:
	@tools/setup build fuzz
	@$(MAKE) $(PARALLEL) LIBFUZZER=1 fuzz-programs
	@tests/fuzz/run --seconds $(FUZZ_SECONDS) $(FUZZ)

ifdef LIBFUZZER
FUZZERS := $(addprefix $(BUILD)/fuzz_,$(FUZZ))

fuzz-programs: $(FUZZERS)
	@:

# Tracing each comparison in the search for the nearest key would take most of the time.
$(BUILD)/obj/user/base/text.o: SANITIZERS += -fno-sanitize-coverage=trace-cmp
# The simulated node is not what is being explored.
$(NODE_OBJECTS): SANITIZERS += -fno-sanitize=fuzzer-no-link

# user/config has a function of that name too, and no program links both.
$(BUILD)/obj/user/gpu/%.o: CPPFLAGS += -Dreading_place=gpu_reading_place

$(BUILD)/libsupport.a: $(filter-out $(BUILD)/obj/tests/fuzz/fuzz_%,$(call objects,tests/fuzz))
$(BUILD)/libsubject.a: $(filter-out %/main.o,$(call objects,user/base user/config user/policy \
	user/policy/* user/apply user/history user/recording))
$(BUILD)/libsubject.a: $(addprefix $(BUILD)/obj/user/cluster/,base64.o password.o records.o state.o)
$(BUILD)/libsubject.a: $(addprefix $(BUILD)/obj/user/,launch/environment.o cli/admin/doctor_find.o \
	cli/node/gpu_helper.o gpu/drm_client.o gpu/nvidia_proc.o gpu/backend.o)
# The simulated node has its own probes, so libbpf is not linked.
$(BUILD)/libsubject.a: $(patsubst %.c,$(BUILD)/obj/%.o,\
	$(shell grep -L measure/internal.h user/measure/*.c))

$(FUZZERS): $(BUILD)/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/obj/tests/support/testing.o \
	$(NODE_OBJECTS) $(BUILD)/libsupport.a $(BUILD)/libagent.a $(BUILD)/libsubject.a
	$(call step,LINK)$(LINK) -fsanitize=fuzzer -o $@ -Wl,--start-group $^ -Wl,--end-group \
		$(filter-out -lbpf,$(LIBS)) -lcmocka
endif
