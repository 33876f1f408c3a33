// The floor for `laggard masking`: SQLite alone stepping through the needed columns, with no join or other
// work.

#include <sqlite3.h>

#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <string>

int main(int argc, char** argv) {
  std::uint64_t checksum = 0;
  for (int file = 1; file < argc; ++file) {
    sqlite3* database = nullptr;
    const std::string uri = "file:" + std::string(argv[file]) + "?immutable=1";
    sqlite3_open_v2(uri.c_str(), &database, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX,
                    nullptr);
    for (const char* sql :
         {"SELECT id, startNs, endNs FROM STEP_TIME", "SELECT globalTaskId FROM COMPUTE_TASK_INFO",
          "SELECT startNs, endNs, globalTaskId FROM TASK",
          "SELECT startNs, endNs, groupName FROM COMMUNICATION_OP"}) {
      sqlite3_stmt* row = nullptr;
      if (sqlite3_prepare_v2(database, sql, -1, &row, nullptr) != SQLITE_OK) {
        std::fprintf(stderr, "%s: %s\n", argv[file], sqlite3_errmsg(database));
        return 1;
      }
      const int columns = sqlite3_column_count(row);
      while (sqlite3_step(row) == SQLITE_ROW) {
        for (int column = 0; column < columns; ++column) checksum += sqlite3_column_int64(row, column);
      }
      sqlite3_finalize(row);
    }
    sqlite3_close(database);
  }
  std::printf("%ju\n", static_cast<std::uintmax_t>(checksum));
}
