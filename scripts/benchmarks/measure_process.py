"""Usage: measure_process.py COMMAND... Appends a line: wall seconds, CPU seconds and peak MB.

A child's peak memory starts from its parent's, so the parent has to be a small process like this.
"""

import os
import sys
import time

start_time = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
wall_seconds, max_rss = time.perf_counter() - start_time, usage.ru_maxrss
peak_megabytes = max_rss * (1 if sys.platform == "darwin" else 1024) / 1e6
sys.stdout.write(f"\n{wall_seconds} {usage.ru_utime + usage.ru_stime} {peak_megabytes}")
sys.exit(status != 0)
