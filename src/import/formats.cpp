#include "import/formats.h"

#if __has_include("import/ascend/format.h")
#include "import/ascend/format.h"
#endif
#if __has_include("import/dlio/format.h")
#include "import/dlio/format.h"
#endif
#if __has_include("import/io_trace/format.h")
#include "import/io_trace/format.h"
#endif
#if __has_include("import/iostat/format.h")
#include "import/iostat/format.h"
#endif
#if __has_include("import/kineto/format.h")
#include "import/kineto/format.h"
#endif
#if __has_include("import/node/format.h")
#include "import/node/format.h"
#endif
#if __has_include("import/pfw/format.h")
#include "import/pfw/format.h"
#endif
#if __has_include("import/recording/format.h")
#include "import/recording/format.h"
#endif
#if __has_include("import/stages/format.h")
#include "import/stages/format.h"
#endif
#if __has_include("import/training_log/format.h")
#include "import/training_log/format.h"
#endif
#if __has_include("import/whatif/format.h")
#include "import/whatif/format.h"
#endif

namespace laggard {

const std::vector<Format>& all_formats() {
  static const std::vector<Format> formats = [] {
    std::vector<Format> all;
    for (const auto& family : std::vector<std::vector<Format>> {
#if __has_include("import/recording/format.h")
           recording_formats(),
#endif
#if __has_include("import/io_trace/format.h")
               io_trace_formats(),
#endif
#if __has_include("import/node/format.h")
               node_formats(),
#endif
#if __has_include("import/ascend/format.h")
               ascend_formats(),
#endif
#if __has_include("import/dlio/format.h")
               dlio_formats(),
#endif
#if __has_include("import/iostat/format.h")
               iostat_formats(),
#endif
#if __has_include("import/pfw/format.h")
               pfw_formats(),
#endif
#if __has_include("import/kineto/format.h")
               kineto_formats(),
#endif
#if __has_include("import/whatif/format.h")
               whatif_formats(),
#endif
#if __has_include("import/stages/format.h")
               stages_formats(),
#endif
#if __has_include("import/training_log/format.h")
               training_log_formats(),
#endif
         }) {
      all.insert(all.end(), family.begin(), family.end());
    }
    return all;
  }();
  return formats;
}

}  // namespace laggard
