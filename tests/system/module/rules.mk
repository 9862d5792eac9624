# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# make test-modules [KERNEL=6.1]: each C file here becomes a module for that kernel of the guest.

.PHONY: test-modules
test-modules:
	@MAKEFLAGS= tests/system/module/build '$(KERNEL)'
