# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# make bench [BENCH='--rounds 101 slowdown']. On this machine it only observes, and needs root to
# load BPF; what enforces runs in the guest: make bench-guest [BOOTS='maps launch'].

$(call objects,tools/bench): $(SKELETON)
$(BUILD)/bench: $(call objects,tools/bench) $(BUILD)/libagent.a $(LIBRARY)
	$(call step,LINK)$(LINK) -o $@ $^ $(LIBS) -lutil

$(BUILD)/bench-observer: $(call objects,tools/bench/observer user/agent user/agent/*) $(LIBRARY)
	$(call step,LINK)$(LINK) -Wl,--wrap=agent_open -o $@ $^ $(LIBS)

$(BUILD)/tests/unit/test_bench: $(addprefix $(BUILD)/obj/tools/bench/,statistics.o)

.PHONY: bench
bench: $(BUILD)/tests/system/programs/replay-agent
bench: all gpu-stand-ins $(BUILD)/bench $(BUILD)/bench-observer
	@tools/setup bench
	@run=$$(mktemp -d) && trap 'rm -r "$$run"' EXIT INT && \
		BALLAST_RUN_DIR=$$run $(BUILD)/bench $(BUILD) $(BENCH)

INITS ?= plain systemd

# tools/bench/guest also reads PROCESSES, ROUNDS, SHORT_JOBS and ARRAY_TASKS.
bench-guest: BOOTS ?= maps defaults everything scale launch launch-slurm urgent-start
bench-submit: BOOTS = $(INITS:%=submit-%)
bench-recording-jobs bench-urgent-start bench-overshoot: BOOTS = $(@:bench-%=%)

GUEST_BENCHES := bench-guest bench-submit bench-recording-jobs bench-urgent-start bench-overshoot

.PHONY: $(GUEST_BENCHES)
$(GUEST_BENCHES): all demo-programs $(BUILD)/bench
	@tools/setup guest bench
	@$(MAKE) -s all
	@tools/bench/guest $(BUILD) $(BOOTS)
