"""One rank of a job with no framework: threaded_job.py FOLDER FIFOS RANK. On rank 1, decode is slow."""

import os
import sys
import threading
import time

import laggard
from laggard import pipeline

rank = int(sys.argv[3])
fifos = [os.open(f"{sys.argv[2]}/to_rank{peer}", os.O_RDWR) for peer in range(2)]
laggard.start_recording(sys.argv[1])
laggard.set_rank(rank, 2)


def meet_peer():
    os.write(fifos[1 - rank], b".")
    os.read(fifos[rank], 1)


def work(stage, items, output, seconds):
    for item in items:
        with stage.task():
            time.sleep(seconds)
        output.put(item)
    output.put(None)
    stage.end_of_input()


meet_peer()
with pipeline.Pipeline(interval=0.4) as stages, laggard.Timer() as timer:
    batches = range(40)
    for name, seconds in [("read", 0.001), ("decode", 0.1 if rank == 1 else 0.001), ("collate", 0.001)]:
        stage = stages.add_stage(name)
        output = pipeline.Queue(stage)
        threading.Thread(target=work, args=(stage, batches, output, seconds)).start()
        batches = iter(output.get, None)
    for index in timer.wrap(batches):
        time.sleep(0.02)
        meet_peer()
        timer.step(8)
        if index == 20:  # An evaluation, which must not become a finding.
            for _ in timer.wrap(time.sleep(0.2) for _ in range(4)):
                pass
