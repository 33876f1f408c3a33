#include "cli/analyze.h"
#if __has_include("cli/run.h")
#include "cli/run.h"
#endif
#if __has_include("cli/watch.h")
#include "cli/watch.h"
#endif
#if __has_include("cli/compare.h")
#include "cli/compare.h"
#endif
#if __has_include("cli/export.h")
#include "cli/export.h"
#endif
#if __has_include("cli/masking.h")
#include "cli/masking.h"
#endif
#if __has_include("cli/dlio_report.h")
#include "cli/dlio_report.h"
#endif
#if __has_include("cli/daemon.h")
#include "cli/daemon.h"
#endif
#if __has_include("cli/trace.h")
#include "cli/trace.h"
#endif

int main(int argc, char** argv) {
  using namespace laggard;
  return dispatch(
      "laggard",
      {
        analyze_command(),
#if __has_include("cli/run.h")
            run_command(),
#endif
#if __has_include("cli/watch.h")
            watch_command(),
#endif
#if __has_include("cli/compare.h")
            compare_command(),
#endif
#if __has_include("cli/export.h")
            export_command(),
#endif
#if __has_include("cli/masking.h")
            masking_command(),
#endif
#if __has_include("cli/dlio_report.h")
            dlio_report_command(),
#endif
#if __has_include("cli/daemon.h")
            daemon_command(),
#endif
#if __has_include("cli/trace.h")
            trace_command(),
#endif
      },
      argc, argv);
}
