# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# make bench [BENCH='--rounds 101 slowdown']. On this machine it only observes, and needs root to
# load BPF; what enforces runs in the guest.

$(call objects,tools/bench): $(SKELETON)
$(BUILD)/bench: $(call objects,tools/bench) $(BUILD)/libagent.a $(LIBRARY)
	$(call step,LINK)$(LINK) -o $@ $^ $(LIBS) -lutil

.PHONY: bench
bench: all gpu-stand-ins $(BUILD)/bench
	@tools/setup bench
	@run=$$(mktemp -d) && trap 'rm -r "$$run"' EXIT INT && \
		BALLAST_RUN_DIR=$$run $(BUILD)/bench $(BUILD) $(BENCH)
	$(if $(BENCH),,@$(MAKE) -s -j1 bench-guest bench-urgent-start bench-overshoot)

GUEST_BENCH = env BALLAST_RUN_DIR=/run/ballast $(BUILD)/bench /run/guest/bin

.PHONY: bench-guest
bench-guest: all $(BUILD)/bench
	@tools/setup guest bench
	@$(MAKE) -s all
	@tools/guest/run --timeout 900 --memory 5120 $(GUEST_BENCH) scale
	@tools/guest/run --timeout 900 --memory 5120 $(GUEST_BENCH) resident
	@tools/guest/run --timeout 900 --systemd $(GUEST_BENCH) --rounds 15 launch
	@tools/guest/run --timeout 900 tools/bench/with-slurm $(GUEST_BENCH) --rounds 15 launch
	@$(MAKE) -s -j1 bench-recording-jobs bench-submit

PROCESSES ?= 10000

.PHONY: bench-recording-jobs
bench-recording-jobs: all $(BUILD)/bench
	@tools/setup guest bench
	@tools/guest/run --timeout 1800 --memory 5120 $(GUEST_BENCH) --processes $(PROCESSES) \
		--interval $$(($(PROCESSES) > 2000 ? 30 : 6)) recording-jobs

SHORT_JOBS ?= 1000
ARRAY_TASKS ?= 10000
ROUNDS ?= 15
INITS ?= plain systemd

.PHONY: bench-submit
bench-submit: all $(BUILD)/bench $(BUILD)/tests/system/programs/json
	@tools/setup guest bench
	@set -e; for init in $(INITS); do \
		echo "In the $$init guest"; \
		tools/guest/run --timeout 7200 --memory 4096 $$([ $$init = plain ] || echo --$$init) \
			tools/bench/with-slurm $(GUEST_BENCH) \
			--jobs $(SHORT_JOBS) --array $(ARRAY_TASKS) --rounds $(ROUNDS) submit; \
	done

.PHONY: bench-urgent-start
bench-urgent-start: all test-programs
	@tools/guest/run tools/bench/urgent-start

.PHONY: bench-overshoot
bench-overshoot: all test-programs
	@tools/guest/run tools/bench/overshoot
