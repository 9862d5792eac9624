# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The SPANK plugin loads only into the release of Slurm whose headers built it, so it is built
# where those are. It takes no sanitizer, since slurmstepd has none.

ifeq ($(shell $(CC) $(CPPFLAGS) -E -include slurm/spank.h -x c /dev/null >/dev/null 2>&1 && echo yes),yes)
SPANK_PLUGIN := $(BUILD)/spank_ballast.so
all: $(SPANK_PLUGIN)

$(SPANK_PLUGIN): user/slurm/spank_ballast.c user/base/util.h include/protocol.h
	$(call step,CC,$<)$(CC) $(PREPROCESS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) \
		-fPIC -shared -Wl,-z,relro -o $@ $< $(mark)
endif
