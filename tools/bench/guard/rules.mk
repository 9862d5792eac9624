# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# make bench-guard [CASES='^swap/.*/ballast'] [GUARD_ROUNDS=6]. See docs/reference/guard.md.

CASES ?= .
GUARD_ROUNDS ?= 1

$(BUILD)/bench-typist: $(BUILD)/obj/tools/bench/guard/typist.o
	$(call step,LINK)$(LINK) -o $@ $^

# One CPU, since the emulator lets each of two run for 100 ms at a time, which would hide the stalls.
.PHONY: bench-guard
bench-guard: all $(BUILD)/bench $(BUILD)/bench-typist $(BUILD)/tests/system/programs/hog
	@tools/setup guest
	@peers=$$(tools/bench/guard/peers) && \
		tools/guest/run --kernel $(KERNEL) --systemd --memory 640 --cpus 1 --out build/bench-guard \
			--timeout $$((2400 * $(GUARD_ROUNDS))) "tools/bench/guard/run $$peers '$(value CASES)' $(GUARD_ROUNDS)"
