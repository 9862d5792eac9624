# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# make fuzz [FUZZ='units layout'] [FUZZ_SECONDS=600]. The targets are built with LIBFUZZER=1.

FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600

.PHONY: fuzz fuzz-programs
fuzz:
	@tools/setup build fuzz
	@$(MAKE) $(PARALLEL) LIBFUZZER=1 fuzz-programs
	@tests/fuzz/run --seconds $(FUZZ_SECONDS) $(FUZZ)

# So that a change to probes.h shows at once that its stand-ins must follow.
unit: | $(BUILD)/obj/tests/fuzz/probes.o

ifdef LIBFUZZER
FUZZERS := $(addprefix $(BUILD)/fuzz_,$(FUZZ))
FUZZ_SUPPORT := $(filter-out $(BUILD)/obj/tests/fuzz/fuzz_%,$(call objects,tests/fuzz))

# The code under test calls node_open() in place of open(), and so on: see node.h.
NODE_CALLS := access bind chmod chown clock_gettime connect creat execv execve execvp \
	fopen fork getgrnam_r getpwnam_r getsockopt glob inotify_add_watch inotify_init1 kill killpg \
	lstat mkdir mkdirat mount open openat opendir popen posix_spawn posix_spawnp \
	pthread_create readlink remove rename renameat rmdir scandir sched_getaffinity \
	sched_setaffinity sd_booted sd_bus_open_system sd_event_add_inotify sd_event_add_signal \
	sd_event_source_set_time setmntent setpriority sigaction sigprocmask stat statfs syscall \
	sysconf system timer_create timer_delete timer_settime truncate unlink unlinkat usleep

fuzz-programs: $(FUZZERS)
	@:

# Tracing each comparison in the search for the nearest key would take most of the time.
$(BUILD)/obj/user/base/text.o: SANITIZERS += -fno-sanitize-coverage=trace-cmp

$(BUILD)/libsupport.a: $(FUZZ_SUPPORT)
$(BUILD)/libsubject.a: $(filter-out %/main.o,$(call objects,user/agent user/base user/config \
	user/policy user/policy/* user/apply user/history))
$(BUILD)/libsubject.a: $(addprefix $(BUILD)/obj/user/cluster/,base64.o records.o state.o)
# probes.c stands in for the rest of user/measure, and libbpf is not linked.
$(BUILD)/libsubject.a: $(patsubst %.c,$(BUILD)/obj/%.o,\
	$(shell grep -L measure/internal.h user/measure/*.c))
$(BUILD)/libsubject.renamed: $(BUILD)/libsubject.a tests/fuzz/rules.mk
	$(call step,GEN)objcopy $(foreach name,$(NODE_CALLS),--redefine-sym $(name)=node_$(name)) $< $@

$(FUZZERS): $(BUILD)/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/obj/tests/support/testing.o \
	$(BUILD)/libsupport.a $(BUILD)/libsubject.renamed
	$(call step,LINK)$(LINK) -fsanitize=fuzzer -o $@ -Wl,--start-group $^ -Wl,--end-group \
		$(filter-out -lbpf,$(LIBS)) -lcmocka
endif
