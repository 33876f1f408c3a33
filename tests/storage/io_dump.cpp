// Prints the calls and warnings of I/O traces as JSON.

#include <cstdio>

#include "base/json_writer.h"
#include "import/io_trace/reader.h"

int main(int count, char** paths) {
  laggard::JsonWriter json;
  json.begin_array();
  for (int index = 1; index < count; ++index) {
    laggard::RankEvents events;
    json.begin_object().field("warnings", laggard::read_io_trace(*laggard::open_file(paths[index]), events));
    json.field("rank", events.info.rank).key("calls").begin_array();
    for (const laggard::IoCall& call : events.io.calls) {
      json.begin_object().field("call", events.names[call.call]).field("path", events.names[call.path]);
      json.field("start", call.start)
          .field("end", call.end)
          .field("bytes", call.bytes)
          .field("size", call.size);
      json.field("offset", call.offset).field("count", call.count).field("error", call.error);
      json.field("kind", static_cast<int>(call.kind))
          .field("thread", events.threads[call.thread])
          .end_object();
    }
    json.end_array().end_object();
  }
  std::puts(json.end_array().take().c_str());
}
