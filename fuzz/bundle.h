#pragma once

#include <string_view>

#include "support/scratch.h"

namespace laggard::fuzz {

/// Writes the files of a bundle, in which each follows a line "==> path <==", so that one input can be a
/// whole job. A file named "*.db.sql" becomes the database that its lines build. False if the bundle has no
/// file.
bool unpack_bundle(std::string_view bundle, const Scratch& folder);

}  // namespace laggard::fuzz
