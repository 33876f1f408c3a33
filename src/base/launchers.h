#pragma once

// Needs no library, so that those loaded into other people's processes can use it.

namespace laggard {

/// The environment variables in which a launcher tells a process who it is.
struct Launcher {
  const char* rank;
  const char* local_rank;
  const char* world_size;
};

/// The innermost first: torchrun under srun also sees Slurm's variables.
inline constexpr Launcher kLaunchers[] = {
    {"RANK", "LOCAL_RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_SIZE"},
    {"PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_LOCALID", "SLURM_NTASKS"},
    {"PMIX_RANK", "PMIX_LOCAL_RANK", "PMIX_SIZE"},
};

}  // namespace laggard
