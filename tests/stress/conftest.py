import sys

import pytest

pytest.register_assert_rewrite("benchmarks")

# The drills set limits on running processes, which only Linux can do.
collect_ignore = [] if sys.platform == "linux" else ["test_failures.py", "test_costly_input.py"]
