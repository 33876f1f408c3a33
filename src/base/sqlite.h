#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace laggard {

/// A prepared statement. Failures throw Error with SQLite's message.
class Statement {
 public:
  /// Restarts the statement with these parameters. An empty optional or a NaN is NULL.
  template <typename... Values>
  Statement& bind(const Values&... values) {
    reset();
    int index = 0;
    (set(++index, values), ...);
    return *this;
  }
  template <typename... Values>
  void run(const Values&... values) {
    bind(values...).next();
  }
  /// Steps to the next row; false when there is none.
  bool next();

  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  double real(int column) const;
  /// Text or blob; holds until the next step.
  std::string_view text(int column) const;
  sqlite3_stmt* handle() const { return handle_.get(); }

 private:
  friend class Database;
  explicit Statement(sqlite3_stmt* handle);

  void reset();
  void set_integer(int index, std::int64_t value);
  void set(int index, std::integral auto value) { set_integer(index, static_cast<std::int64_t>(value)); }
  void set(int index, double value);
  void set(int index, std::string_view value);
  void set(int index, std::nullopt_t);
  template <typename T>
  void set(int index, const std::optional<T>& value) {
    value ? set(index, *value) : set(index, std::nullopt);
  }

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

/// A connection for one thread at a time.
class Database {
 public:
  /// Never writes to the file, nor creates anything beside it.
  static Database open_read_only(const std::filesystem::path& path);
  /// Opens for writing, creating the file if need be.
  static Database open(const std::filesystem::path& path);

  void execute(const std::string& sql);
  Statement prepare(std::string_view sql);
  bool has_table(std::string_view table);
  bool has_column(std::string_view table, std::string_view column);
  sqlite3* handle() const { return handle_.get(); }

 private:
  Database(const std::string& name, int flags);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

inline bool is_sqlite(std::string_view head) {
  return head.starts_with("SQLite format 3");
}

}  // namespace laggard
