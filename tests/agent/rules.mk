# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The whole agent on a simulated node. See docs/internals/simulated-node.md.

AGENT_OBJECTS := $(filter-out %/main.o,$(call objects,user/agent user/agent/*))
NODE_OBJECTS := $(call objects,tests/agent/node)
AGENT_TESTS := $(call programs,tests/agent/test_*.c)

$(BUILD)/libagent.a: $(AGENT_OBJECTS)
$(BUILD)/tests/agent/test_recorded: $(call objects,tests/agent/recorded)
$(BUILD)/tests/agent/test_model: $(call objects,tests/agent/model)
$(BUILD)/tests/agent/test_guard_doctor: $(addprefix $(BUILD)/obj/user/cli/admin/doctor_,find.o guard.o)
$(AGENT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/obj/tests/agent/scenario.o $(NODE_OBJECTS) \
	$(BUILD)/libagent.a $(TEST_LIBRARY) $(LIBRARY)
	$(call step,LINK)$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBS) -lcmocka

UNIT_TESTS += $(AGENT_TESTS)

# Rewrites the recordings from what the agent does now; git diff then shows what has changed.
.PHONY: record
record: $(BUILD)/tests/agent/test_recorded
	@BALLAST_RECORD=1 $<

# make model [SEED=1] [CRASHES=10000] [WORKERS=one for each CPU]
CRASHES ?= 10000
WORKERS ?= $(shell nproc)

.PHONY: model
model: $(BUILD)/tests/agent/test_model
	@BALLAST_MODEL_SEED=$(SEED) BALLAST_MODEL_CRASHES=$(CRASHES) \
		BALLAST_MODEL_WORKERS=$(if $(filter 1,$(CRASHES)),1,$(WORKERS)) exec $<

.PHONY: coverage measure-coverage
coverage:
	@tools/setup build coverage
	@$(MAKE) $(PARALLEL) COVERAGE=1 SANITIZE= measure-coverage

measure-coverage: $(UNIT_TESTS) | $(call objects,user/agent user/agent/*)
	@tools/coverage $(BUILD) $^
