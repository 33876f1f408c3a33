#pragma once

#include <string>

namespace laggard::fuzz {

/// Puts extreme values in the place of a few numbers, written as text or as varints. Flipping bytes seldom
/// makes one without breaking the syntax around it.
void mutate_numbers(std::string& input, unsigned seed);

}  // namespace laggard::fuzz
