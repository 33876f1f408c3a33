#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "base/error.h"
#include "import/pfw/format.h"
#include "import/pfw/reader.h"
#include "support/scratch.h"

namespace laggard {
namespace {

struct Imported {
  RankEvents events;
  std::vector<std::string> warnings;

  std::vector<std::string> paths() const {
    std::vector<std::string> all;
    all.reserve(events.io.calls.size());
    for (const IoCall& call : events.io.calls) all.push_back(events.names[call.path]);
    return all;
  }
  std::vector<Interval> spans_in_us(SpanKind kind) const {
    std::vector<Interval> all;
    for (const HostSpan& span : events.spans) {
      if (span.kind == kind) all.push_back({span.start / kMicrosecond, span.end / kMicrosecond});
    }
    return IntervalSet(all).intervals();
  }
};

Imported import_text(const std::string& text, int world_size = 1) {
  Imported imported;
  imported.events.info.world_size = world_size;
  imported.warnings = read_pfw(*open_memory(text, 7), imported.events);
  return imported;
}

Imported import_fixture(const std::string& name) {
  Imported imported;
  imported.warnings = read_pfw(*open_file(LAGGARD_SOURCE_DIR "/tests/fixtures/" + name), imported.events);
  return imported;
}

std::string event(std::string_view category, std::string_view name, Nanos start, Nanos length,
                  std::string_view arguments = "", int tid = 1) {
  return fmt::format(
      R"({{"id":1,"name":"{}","cat":"{}","pid":1,"tid":{},"ts":{},"dur":{},"ph":"X","args":{{{}}}}})"
      "\n",
      name, category, tid, start, length, arguments);
}

std::string metadata(std::string_view kind, std::string_view name, std::string_view value) {
  return fmt::format(
      R"({{"id":1,"name":"{}","cat":"dftracer","pid":1,"tid":1,"ph":"M","args":{{"name":"{}","value":{}}}}})"
      "\n",
      kind, name, value);
}

TEST(Pfw, FirstGenerationQuotesItsNumbers) {
  const Imported got = import_text(
      "[\n"
      R"( {"id":"0","name":"read","cat":"POSIX","pid":"0","tid":"7","ts":"1698080324850514","dur":"115","ph":"X",)"
      R"("args":{"hostname":"node1","ret":"100","count":"4096","fname":"/data/a"}})");
  const IoCall& call = got.events.io.calls.at(0);
  EXPECT_EQ(call.start, 1698080324850514000);
  EXPECT_EQ(call.end - call.start, 115000);
  EXPECT_EQ(call.bytes, 100);
  EXPECT_EQ(call.size, 4096);
  EXPECT_EQ(got.paths()[0], "/data/a");
  EXPECT_EQ(got.events.info.host, "node1");
  EXPECT_TRUE(got.warnings.empty());
}

TEST(Pfw, HashesAreExactAndTheLatestNameHolds) {
  const auto close = [](std::string_view hash) {
    return event("POSIX", "close", 1, 1, fmt::format(R"("fhash":{})", hash));
  };
  const Imported got = import_text(
      metadata("FH", "/a", "18446744073709551614") + metadata("FH", "/b", "18446744073709551615") +
      close("18446744073709551614") + close("18446744073709551615") + close("7") +
      metadata("FH", "/late", "7") + metadata("FH", "/caf\xe9", "7") + close("7"));
  EXPECT_EQ(got.paths(), (std::vector<std::string>{"/a", "/b", "/caf\uFFFD", "/caf\uFFFD"}));
}

TEST(Pfw, BytesAreWhatACallReturned) {
  const Imported got = import_text(event("STDIO", "fread", 1, 1, R"("ret":3,"size":8,"count":5)") +
                                   event("POSIX", "read", 2, 1, R"("ret":-1,"count":5)") +
                                   event("POSIX", "lseek64", 3, 1, R"("ret":900)"));
  const std::vector<IoCall>& calls = got.events.io.calls;
  EXPECT_EQ(std::vector({calls[0].bytes, calls[1].bytes, calls[2].bytes}),
            (std::vector<std::int64_t>{24, 0, 0}));
  EXPECT_NE(calls[1].error, 0);
  EXPECT_TRUE(got.events.io.bytes_known);
  EXPECT_FALSE(import_text(event("POSIX", "read", 1, 1)).events.io.bytes_known);
}

TEST(Pfw, AnUnstatedUnitFollowsFromTheDate) {
  for (const Nanos unit : {Nanos{1}, kMicrosecond, kMillisecond, kSecond}) {
    const IoCall call =
        import_text(event("POSIX", "close", 1'750'000'000 * kSecond / unit, 2)).events.io.calls.at(0);
    EXPECT_EQ(call.start, 1'750'000'000 * kSecond);
    EXPECT_EQ(call.end - call.start, 2 * unit);
  }
}

TEST(Pfw, ReadsWhatVersionTwoPointTwoWrote) {
  const Imported got = import_fixture("dftracer-2.2.0.pfw.gz");
  EXPECT_TRUE(got.warnings.empty());
  EXPECT_EQ(got.paths(), std::vector<std::string>(8, "/data/a.bin"));
  EXPECT_EQ(got.events.steps.size(), 2);
  EXPECT_EQ(got.spans_in_us(SpanKind::input).size(), 2);
  EXPECT_EQ(got.events.collectives.at(1).operation, Operation::all_reduce);
  EXPECT_EQ(got.events.periods.size(), 2);
}

TEST(Pfw, AggregatesCountForAllTheirCalls) {
  const Imported got = import_fixture("dftracer-2.2.0-aggregated.pfw.gz");
  const IoCall& reads = got.events.io.calls.at(1);
  EXPECT_EQ(std::tuple(reads.count, reads.bytes, reads.end - reads.start), std::tuple(4, 8000, 26000));
  EXPECT_TRUE(got.events.io.aggregated);
  EXPECT_TRUE(got.events.steps.empty());
}

TEST(Pfw, DamageIsNamedAndTheRestKept) {
  const std::string good = event("POSIX", "close", 1, 1);
  const Imported got =
      import_text(good + "{\"name\":\n" + event("POSIX", "close", 1, -5) + good + good.substr(0, 40));
  EXPECT_EQ(got.events.io.calls.size(), 2);
  EXPECT_EQ(got.warnings,
            (std::vector<std::string>{"the last line is cut off; the events before that were read",
                                      "2 events could not be read, the first at line 2"}));
  EXPECT_THROW(import_text("[\n"), Error);
}

/// Three steps of 100 us with a fetch of 30 and compute of 50. The last, as in DLIO, logs only its compute.
std::string dlio_epoch(Nanos start, std::string_view loop) {
  std::string text;
  for (Nanos step = start; step < start + 300; step += 100) {
    text += event("ai_framework", "TorchFramework.compute", step + 30, 50);
    if (step == start + 200) break;
    text += event("data_loader", "loop.iter", step, 30) + event("data_loader", "loop.yield", step + 30, 70);
  }
  return text + event("dlio_benchmark", loop, start, 300);
}

TEST(Pfw, DlioLoopGetsItsMissingFetchesAndBarriers) {
  const Imported got = import_text(dlio_epoch(0, "DLIOBenchmark._train") +
                                       event("data_loader", "TorchDataset.__getitem__", 5, 20, "", 2) +
                                       event("checkpoint", "PyTorchCheckpointing.__init__", 300, 1) +
                                       event("checkpoint", "PyTorchCheckpointing.save_checkpoint", 310, 40),
                                   2);
  EXPECT_EQ(got.spans_in_us(SpanKind::input), (std::vector<Interval>{{0, 30}, {100, 130}, {200, 230}}));
  EXPECT_EQ(got.spans_in_us(SpanKind::checkpoint), (std::vector<Interval>{{310, 350}}));
  EXPECT_EQ(got.spans_in_us(SpanKind::background), (std::vector<Interval>{{5, 25}}));
  ASSERT_EQ(got.events.steps.size(), 3);
  EXPECT_EQ(got.events.steps[1].span, (Interval{100'000, 200'000}));
  ASSERT_EQ(got.events.collectives.size(), 3);
  EXPECT_EQ(got.events.collectives[2].start, 280'000);
  EXPECT_EQ(got.events.collectives[2].end, 300'000);
}

TEST(Pfw, EvaluationIsNoPartOfAnyStep) {
  const Imported got =
      import_text(dlio_epoch(0, "DLIOBenchmark._train") + dlio_epoch(300, "DLIOBenchmark._eval") +
                  dlio_epoch(600, "DLIOBenchmark._train"));
  std::vector<std::int64_t> numbers;
  numbers.reserve(got.events.steps.size());
  for (const Step& step : got.events.steps) numbers.push_back(step.number);
  EXPECT_EQ(numbers, (std::vector<std::int64_t>{1, 2, 3, 5, 6, 7}));
  EXPECT_EQ(got.events.steps[3].span.start, 600'000);
}

TEST(Pfw, SpansThatAForkedWorkerRepeatsCountOnce) {
  const std::string epoch = event("ai_framework", "TorchFramework.compute", 30, 50, R"("hostname":"a")") +
                            event("dlio_benchmark", "DLIOBenchmark._train", 0, 80, R"("hostname":"a")");
  const Imported got = import_text(epoch + epoch);
  EXPECT_EQ(got.events.steps.size(), 1);
  EXPECT_EQ(std::ranges::count(got.events.spans, SpanKind::compute, &HostSpan::kind), 1);
}

TEST(Pfw, FilesOfOneRankAreJoined) {
  const Scratch folder;
  const auto key = [&](const std::string& name, const std::string& text) {
    const std::optional<Claim> claim = pfw_formats()[0].claim({folder.write(name, text)}, text);
    return claim ? claim->join_key.substr(claim->join_key.rfind(':') + 1) : "unclaimed";
  };
  const std::string call = event("POSIX", "close", 1, 1);
  const std::string loop = event("compute", "forward", 1, 1);
  EXPECT_EQ(key("a/trace-3-of-8.pfw", call), "3");
  EXPECT_EQ(key("a/app-991.pfw", call + metadata("PR", "rank", "\"16\"")), "16");
  EXPECT_EQ(key("b/worker-ab12.pfw.txt", call), "0");
  EXPECT_EQ(key("b/app-991.pfw", loop), "0");
  EXPECT_EQ(key("b/app-992.pfw", loop), "");
  EXPECT_EQ(key("b/trace.json", R"([{"name":"aten::mm","cat":"cpu_op","ph":"X"}])"), "unclaimed");
}

}  // namespace
}  // namespace laggard
