#include "report/sections.h"

#if __has_include("report/overlap/overlap.h")
#include "report/overlap/overlap.h"
#endif
#if __has_include("report/stages/stages.h")
#include "report/stages/stages.h"
#endif
#if __has_include("report/io/io.h")
#include "report/io/io.h"
#endif
#if __has_include("report/periods/periods.h")
#include "report/periods/periods.h"
#endif

namespace laggard {

const std::vector<Section>& report_sections() {
  static const std::vector<Section> sections {
#if __has_include("report/overlap/overlap.h")
    {overlap_text, overlap_json, overlap_tables},
#endif
#if __has_include("report/stages/stages.h")
        {stages_text, stages_json, stages_tables},
#endif
#if __has_include("report/io/io.h")
        {io_text, io_json, io_tables},
#endif
#if __has_include("report/periods/periods.h")
        {periods_text, periods_json, periods_tables},
#endif
  };
  return sections;
}

}  // namespace laggard
