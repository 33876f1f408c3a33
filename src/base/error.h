#pragma once

#include <stdexcept>

namespace laggard {

/// A failure that the user can act on. The command prints the message and exits with status 2; thrown by an
/// importer, it becomes a warning about the file being read.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace laggard
