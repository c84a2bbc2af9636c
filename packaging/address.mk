# SPDX-License-Identifier: MIT
# Where the project lives, and who signs for its packages. Nothing else in the tree holds either.
# The project has no address yet: HOMEPAGE is empty, and MAINTAINER is a placeholder.
HOMEPAGE =
MAINTAINER = The agentjail authors <maintainers@agentjail.invalid>
