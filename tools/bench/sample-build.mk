# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The parallel build that overhead.c measures. It keeps nothing, so each run does it all.

FILES := clock error log paths

.PHONY: all $(FILES)
all: $(FILES)
$(FILES):
	$(CC) -std=gnu11 -D_GNU_SOURCE -O2 -pipe -Iuser -Iinclude -S -o - user/base/$@.c >/dev/null
