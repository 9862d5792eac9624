# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# make bench [BENCH='--rounds 101 slowdown']. It only observes, and needs root to load BPF.

$(call objects,tools/bench): $(SKELETON)
$(BUILD)/bench: $(call objects,tools/bench) $(LIBRARY)
	$(call step,LINK)$(LINK) -o $@ $^ $(LIBS)

.PHONY: bench
bench: all $(BUILD)/bench
	@run=$$(mktemp -d) && trap 'rm -r "$$run"' EXIT INT && \
		BALLAST_RUN_DIR=$$run $(BUILD)/bench $(BUILD) $(BENCH)
	$(if $(BENCH),,@$(MAKE) -s bench-urgent-start)

.PHONY: bench-urgent-start
bench-urgent-start: all test-programs
	@tools/guest/run tools/bench/urgent-start
