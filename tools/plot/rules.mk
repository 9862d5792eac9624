# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# make plot: draws the manual's picture of the power cap, from the simulator.

$(BUILD)/plot-power: $(call objects,tools/plot) $(TEST_LIBRARY) $(LIBRARY)
	$(call step,LINK)$(LINK) -o $@ $^ $(LIBS) -lcmocka

.PHONY: plot
plot: $(BUILD)/plot-power
	$< >docs/images/power.svg
