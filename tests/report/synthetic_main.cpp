// synthetic_report RANKS STEPS FILE [SUFFIX]: writes the page of a made-up job, and prints the CPU seconds
// that rendering took.

#include <cstdio>
#include <ctime>

#include "base/output_file.h"
#include "report/html/html.h"
#include "synthetic.h"

int main(int argc, char** argv) {
  if (argc < 4) {
    std::fputs("usage: synthetic_report RANKS STEPS FILE [SUFFIX]\n", stderr);
    return 2;
  }
  const laggard::Analysis analysis =
      laggard::synthetic_analysis({std::stoi(argv[1]), std::stoi(argv[2]), argc > 4 ? argv[4] : ""});
  const std::clock_t start = std::clock();
  const std::string page = laggard::render_html(analysis);
  std::printf("%.4f\n", static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  laggard::OutputFile file(argv[3]);
  file.write(page);
  file.commit();
}
