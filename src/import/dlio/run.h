#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "import/dlio/files.h"
#include "import/iostat/iostat.h"

namespace laggard {

/// A DLIO output folder.
struct DlioRun {
  /// Empty if it could not be read.
  std::optional<DlioConfig> config;
  DlioSummary summary;
  /// On the lowest rank's clock.
  DlioEpochs epochs;
  /// In order of rank.
  std::vector<DlioRank> ranks;
  /// Each names its file, relative to the folder.
  std::vector<std::string> warnings;

  /// From the first start to the last end of any epoch or phase.
  std::optional<Interval> span() const;
};

/// True if the folder has the file with the epochs' times, under its old or its current name.
bool has_dlio_epochs(const std::filesystem::path& folder);

/// Reads the summary and the epochs. Throws Error if there are no epochs.
DlioRun read_dlio_outline(const std::filesystem::path& folder);
/// Reads the configuration and the ranks too. Throws Error if no rank is readable.
DlioRun read_dlio_run(const std::filesystem::path& folder,
                      const std::filesystem::path& hydra_folder = ".hydra");

/// Reads the run's iostat log, with its times on the clock of the run's own.
IostatLog read_dlio_iostat(ByteSource& source, const DlioRun& run, bool as_written);

/// How far the run's times are ahead of UTC: by its DFTracer files, else by iostat's stamps, else as far as
/// this machine's clock.
Nanos dlio_zone(const std::filesystem::path& folder, const DlioRun& run);

}  // namespace laggard
