import asyncio
import subprocess
import sys

import laggard
import pytest
import record_reader


@pytest.fixture
def finish(tmp_path):
    def stop_and_read():
        laggard.stop_recording()
        return record_reader.read(tmp_path / "rank0.000.laggard")

    laggard.start_recording(tmp_path)
    yield stop_and_read
    laggard.stop_recording()


def test_a_span_holds_values_and_lets_errors_through(finish):
    with (
        pytest.raises(KeyError),
        laggard.span("décode\udcff", kind="input", size=3, big=2**70, name=None) as span,
    ):
        span.set(share=0.5, flag=True)
        raise KeyError
    laggard.step(samples=16)
    record = finish()
    (span,) = record.spans
    assert span.name == "décode\\udcff" and span.end >= span.start
    assert span.values == {"size": 3, "big": str(2**70), "name": "None", "share": 0.5, "flag": "True"}
    assert record.steps[0].samples == 16


def test_a_decorated_function_may_recurse(finish):
    @laggard.span("count", unit="down")
    def count(number):
        """Counts down."""
        return number and 1 + count(number - 1)

    assert (count(2), count.__doc__) == (2, "Counts down.")
    outer, middle, inner = finish().spans
    assert outer.start <= middle.start <= inner.start <= inner.end <= middle.end <= outer.end
    assert inner.values == {"unit": "down"}


def test_coroutines_spans_overlap(finish):
    @laggard.span("download")
    async def download(start_after, done):
        await start_after.wait()
        done.set()

    async def main():
        first, second = asyncio.Event(), asyncio.Event()
        asyncio.get_running_loop().call_later(0.01, first.set)
        await asyncio.gather(download(first, second), download(second, first))

    asyncio.run(main())
    first, second = finish().spans
    assert first.start < second.start < first.end < second.end


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="input, compute"):
        laggard.span("x", kind="data")


def test_importing_is_light_and_records_nothing(tmp_path):
    code = """import sys, laggard
with laggard.span("x"): laggard.step()
print(laggard.is_recording(), [name for name in ("torch", "json", "asyncio") if name in sys.modules])
assert "libstdc++" not in open("/proc/self/maps").read(), "the job's own must be the first"
print(laggard.Timer.__name__, laggard.analyze.__name__, laggard.pipeline.__name__)"""
    output = subprocess.check_output([sys.executable, "-S", "-c", code], cwd=tmp_path, text=True)
    assert output == "False []\nTimer analyze laggard.pipeline\n"
    assert not list(tmp_path.iterdir())
