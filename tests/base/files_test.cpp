#include <gtest/gtest.h>

#include "base/byte_source.h"
#include "base/error.h"
#include "base/output_file.h"
#include "base/parallel.h"
#include "support/scratch.h"

namespace laggard {
namespace {

/// "hello\n", gzipped.
const std::string kHello(
    "\x1f\x8b\x08\0\0\0\0\0\0\x03\xcb\x48\xcd\xc9\xc9\xe7\x02\0\x20\x30\x3a\x36\x06\0\0\0", 26);

TEST(ByteSource, ReadsEveryGzipMemberAndIgnoresPadding) {
  const Scratch scratch;
  const auto source = open_file(scratch.write("a", kHello + kHello + std::string(9, '\0')));
  EXPECT_EQ(read_up_to(*source, 100), "hello\nhello\n");
  EXPECT_EQ(source->damage(), "");
}

TEST(ByteSource, GivesWhatPrecedesDamage) {
  const Scratch scratch;
  const auto cut = open_file(scratch.write("cut", kHello + kHello.substr(0, 12)));
  EXPECT_TRUE(read_up_to(*cut, 100).starts_with("hello\n"));
  EXPECT_EQ(cut->damage(), "the gzip data is cut off");

  const auto flipped = open_file(scratch.write("flipped", std::string(kHello).replace(19, 1, "x")));
  read_up_to(*flipped, 100);
  EXPECT_EQ(flipped->damage(), "the gzip checksum is wrong");
}

TEST(LineReader, SplitsAtAnyChunkSize) {
  for (std::size_t chunk = 1; chunk < 16; ++chunk) {
    const auto source = open_memory("\xEF\xBB\xBFone\r\n\ntwo\nend", chunk);
    LineReader reader(*source);
    std::vector<std::string> lines;
    for (std::string_view line; reader.next(line);) lines.emplace_back(line);
    EXPECT_EQ(lines, (std::vector<std::string>{"one", "", "two", "end"}));
  }
}

TEST(OutputFile, ReplacesOnlyOnCommit) {
  const Scratch scratch;
  scratch.write("result", "old");
  OutputFile(scratch.path() / "result").write("abandoned");
  EXPECT_EQ(scratch.read("result"), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch.path()), {}), 1);

  OutputFile file(scratch.path() / "result");
  file.write("new");
  file.commit();
  EXPECT_EQ(scratch.read("result"), "new");
}

TEST(Parallel, DoesEachIndexOnceAndPassesOnAFailure) {
  std::vector<int> calls(1000);
  parallel_for(calls.size(), 4, [&](std::size_t index) { ++calls[index]; });
  EXPECT_EQ(calls, std::vector(1000, 1));
  EXPECT_THROW(parallel_for(100, 4, [](std::size_t) { throw Error("no"); }), Error);
}

}  // namespace
}  // namespace laggard
