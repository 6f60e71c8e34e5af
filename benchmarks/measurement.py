"""Time and memory measurement. The peer environment imports this module: use only the standard library."""

import multiprocessing
import resource
import statistics
import sys
import time

GB_PER_RSS_UNIT = 1e-9 if sys.platform == "darwin" else 1024e-9


def measure_time(function, repeat_count=1):
    """Call `function` `repeat_count` times. Return the median seconds and the last result."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations), result


def measure_memory(function):
    """Call `function` in a forked process. Return its result and the increase of peak RSS in GB."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def send_result():
        initial_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        result = function()
        peak_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        sender.send((result, (peak_rss - initial_rss) * GB_PER_RSS_UNIT))

    process = multiprocessing.get_context("fork").Process(target=send_result)
    process.start()
    sender.close()
    with receiver:
        message = receiver.recv()
    process.join()
    return message
