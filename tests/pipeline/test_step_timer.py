import asyncio
import time
import weakref

import laggard
import pytest


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


class Loader:
    def __init__(self, clock, batches, seconds, dataset=None):
        self.clock, self.batches, self.seconds = clock, batches, seconds
        self.dataset = self if dataset is None else dataset

    def __len__(self):
        return self.batches

    def __iter__(self):
        for index in range(self.batches):
            self.clock.now += self.seconds
            yield index


@pytest.fixture
def clock():
    return Clock()


def test_the_contract(clock, capsys):
    with laggard.Timer(warmup=10, clock=clock) as timer:
        for _ in timer.wrap(Loader(clock, 12, 0.125)):
            clock.now += 0.375
            timer.step(num_samples=32)
        assert (
            timer.step_info(unit="images")
            == " reader_cost: 0.12500 s batch_cost: 0.50000 s ips: 64.000 images/s"
        )
    summary = timer.summary()
    assert summary["batch_cost"] == dict.fromkeys(["avg", "max", "min", "p50", "p90", "p99"], 0.5)
    assert (summary["steps"], summary["reader_ratio_percent"], summary["ips_unit"]) == (2, 25, "images/s")
    timer.stop()
    printed = capsys.readouterr().out
    assert printed.count("Perf Summary") == 1
    assert "Reader Ratio: 25.000%\nTime Unit: s, IPS Unit: images/s\n" in printed


def test_a_run_within_the_warm_up_prints_nothing(capsys):
    with laggard.Timer() as timer:
        timer.step()
    assert (timer.summary(), capsys.readouterr().out) == ({"steps": 0}, "")


@pytest.mark.parametrize("steps_in_evaluation", [False, True])
@pytest.mark.parametrize("one_dataset", [False, True])
def test_evaluation_inside_training_is_left_out(clock, one_dataset, steps_in_evaluation):
    timer = laggard.Timer(0, clock)
    training = Loader(clock, 0, 0) if one_dataset else None
    timer.start()
    for _ in range(3):
        for index in timer.wrap(Loader(clock, 4, 0.25, dataset=training)):
            clock.now += 0.75
            timer.step(8)
            for _ in timer.wrap(Loader(clock, 3, 5)) if index == 1 else ():
                clock.now += 2
                if steps_in_evaluation:
                    timer.step(1)
    summary = timer.summary()
    assert (summary["steps"], summary["batch_cost"]["max"], summary["ips"]["avg"]) == (12, 1, 8)


@pytest.mark.parametrize("make", [list, iter])
def test_a_new_iterable_each_epoch_and_two_in_each_step_count(clock, make):
    timer = laggard.Timer(0, clock)
    timer.start()
    for _ in range(4):
        for _ in zip(timer.wrap(make(range(3))), timer.wrap(Loader(clock, 3, 0.25)), strict=True):
            clock.now += 0.75
            timer.step()
    summary = timer.summary()
    assert (summary["steps"], summary["batch_cost"]["avg"], summary["reader_ratio_percent"]) == (12, 1, 25)


def test_nested_timers_and_pauses(clock):
    with laggard.Timer(0, clock) as outer:
        clock.now += 0.5
        with laggard.Timer(0, clock) as inner:
            clock.now += 3
            inner.step()
        with outer.paused():
            clock.now += 9
            outer.step()
        clock.now += 0.25
        outer.step()
    assert [timer.summary()["batch_cost"]["avg"] for timer in (outer, inner)] == [0.75, 3]


def test_hooks(clock):
    events = []

    class Log(laggard.TimerHook):
        def begin(self, timer):
            events.append("begin")

        def after_reader(self, timer):
            events.append("read")

        def after_step(self, timer, step):
            events.append(step)

        def end(self, timer):
            events.append("end")

    with laggard.Timer(clock=clock, hooks=[Log()]) as timer:
        next(timer.wrap(iter(Loader(clock, 1, 0.25))))
        timer.step(4)
    assert events == ["begin", "read", (1, 0.25, 0.25, 4), "end"]


def test_the_wrapper_stands_in_for_its_loader(clock):
    class Batch:
        pass

    timer = laggard.Timer(clock=clock)
    loader = timer.wrap(Loader(clock, 2, 1))
    assert (len(loader), loader.seconds, list(loader), list(loader)) == (2, 1, [0, 1], [0, 1])
    reads = iter(timer.wrap(Batch() for _ in range(2)))
    batch = weakref.ref(next(reads))
    assert batch() is None
    with pytest.raises(ZeroDivisionError):
        list(timer.wrap(1 / zero for zero in [0]))


def test_async_iterables_on_the_real_clock():
    async def batches():
        for index in range(3):
            await asyncio.sleep(0.01)
            yield index

    async def train(timer):
        async for _ in timer.wrap(batches()):
            time.sleep(0.005)
            timer.step()

    with laggard.Timer(0) as timer:
        asyncio.run(train(timer))
    summary = timer.summary()
    assert summary["reader_cost"]["min"] >= 0.009
    assert summary["batch_cost"]["avg"] >= summary["reader_cost"]["avg"] + 0.005


@pytest.mark.parametrize("samples", [-1, float("nan")])
def test_impossible_samples_are_refused(samples):
    with pytest.raises(ValueError, match="number of samples"):
        laggard.Timer().step(samples)
