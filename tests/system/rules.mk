# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# For guide_install.bats: a clone by its git URL, built as docs/guides/install.md says.

.PHONY: guide-clone
guide-clone: build/packages/guide-clone.tar
build/packages/guide-clone.tar: docs/guides/install.md $(wildcard .git/logs/HEAD)
	@tests/system/guide-build $@
