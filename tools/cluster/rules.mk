# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Simulated nodes on a real etcd: for tests/host, make demo-cluster and make bench-cluster.

SIMULATOR := $(BUILD)/tests/host/cluster-simulator

test-programs: $(SIMULATOR)
$(SIMULATOR): $(call objects,tests/host/simulator)
$(BUILD)/divide-bench: $(call objects,tools/cluster)
$(SIMULATOR) $(BUILD)/divide-bench: $(TEST_LIBRARY) $(LIBRARY)
	$(call step,LINK)$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBS) -lcmocka

.PHONY: demo-cluster bench-cluster
demo-cluster bench-cluster:
	@tools/setup build test
	@$(MAKE) $(PARALLEL) SANITIZE= all test-programs build/divide-bench
	@tools/cluster/$(@:-cluster=) $(NODES)
