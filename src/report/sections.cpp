#include "report/sections.h"

#include "report/io/io.h"
#include "report/overlap/overlap.h"
#include "report/periods/periods.h"
#include "report/stages/stages.h"

namespace laggard {

const std::vector<Section>& report_sections() {
  static const std::vector<Section> sections{
      {overlap_text, overlap_json, overlap_tables},
      {stages_text, stages_json, stages_tables},
      {io_text, io_json, io_tables},
      {periods_text, periods_json, periods_tables},
  };
  return sections;
}

}  // namespace laggard
