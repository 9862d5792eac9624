# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# make pictures: the README's pictures, from screens of the real program in the guest.

SCREENS := build/pictures

.PHONY: pictures
pictures:
	@tools/setup build guest pictures
	@$(MAKE) $(PARALLEL) SANITIZE= all demo-programs test-modules
	@rm -rf $(SCREENS)
	@tools/guest/run --kernel $(KERNEL) --cpus 4 --memory 4096 --out $(SCREENS) tools/pictures/capture
	@set -e; for name in top report; do \
		LC_ALL=C awk -v title="ballast $$name" -f tools/pictures/to-svg.awk $(SCREENS)/$$name.txt >$(SCREENS)/$$name.svg; \
	done
	@cp -v $(SCREENS)/*.svg docs/images
