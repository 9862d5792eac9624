# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The stand-ins for NVIDIA's libraries. They lie among the tests' programs, under names that no
# program looks for, until add_gpus in tests/system/gpus.bash copies them.

GPU_TOOLS := $(addprefix $(BUILD)/tests/system/programs/,fake-gpus gpu-load)
GPU_LIBRARIES := $(foreach name,nvml cuda old-nvml old-cuda,$(BUILD)/tests/system/programs/stand-in-$(name).so)
GPU_STATE := $(BUILD)/obj/tests/gpu/state.o

.PHONY: gpu-stand-ins
test-programs demo-programs gpu-stand-ins: $(GPU_TOOLS) $(GPU_LIBRARIES)

$(BUILD)/obj/tests/gpu/%.o: PREPROCESS += -fPIC -fvisibility=hidden
$(BUILD)/obj/tests/gpu/old-%.o: tests/gpu/%.c | build/checked
	$(call step,CC,$<)$(COMPILE) -DOLD_DRIVER -c -o $@ $< $(mark)

$(GPU_TOOLS): $(BUILD)/tests/system/programs/%: $(BUILD)/obj/tests/gpu/%.o $(GPU_STATE) $(LIBRARY)
	$(call step,LINK)$(LINK) -o $@ $^ $(LIBS)

$(GPU_LIBRARIES): $(BUILD)/tests/system/programs/stand-in-%.so: $(BUILD)/obj/tests/gpu/%.o $(GPU_STATE)
	$(call step,LINK)$(LINK) -shared -Wl,-z,nodelete -o $@ $^

$(BUILD)/tests/unit/test_gpu_sysfs: $(filter-out %/main.o,$(call objects,user/gpu))
$(BUILD)/tests/unit/test_gpu_sysfs: LIBS += -ldl
