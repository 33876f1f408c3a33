#pragma once

#include <string_view>

namespace laggard::html {

/// The page around its JSON. embed.cmake makes these from web/ at build time.
extern const std::string_view kPageBeforeData;
extern const std::string_view kPageAfterData;

}  // namespace laggard::html
