laggard_library(monitor_collect laggard_monitor_net ${CMAKE_DL_LIBS})

# Both libraries are opened at run time, so the build needs only their headers, and works without them.
find_path(PFM_INCLUDE_DIR perfmon/pfmlib.h)
if(PFM_INCLUDE_DIR)
  target_include_directories(laggard_monitor_collect SYSTEM PRIVATE ${PFM_INCLUDE_DIR})
  target_compile_definitions(laggard_monitor_collect PRIVATE LAGGARD_HAS_PFM)
else()
  message(WARNING "perfmon/pfmlib.h (libpfm4-dev) was not found: the daemon will know only generic CPU events")
endif()

find_package(Python QUIET COMPONENTS Interpreter)
if(Python_EXECUTABLE AND NOT NVML_INCLUDE_DIR)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "import glob, sys; print(*(d for p in sys.path for d in glob.glob(p + '/nvidia/*/include')), sep=';')"
    OUTPUT_VARIABLE wheel_includes OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_path(NVML_INCLUDE_DIR nvml.h HINTS ${wheel_includes} $ENV{CUDA_HOME}/include PATHS /usr/local/cuda/include)
set(nvml_has_gpm "")
if(NVML_INCLUDE_DIR)
  file(STRINGS ${NVML_INCLUDE_DIR}/nvml.h nvml_has_gpm REGEX "nvmlGpmQueryDeviceSupport" LIMIT_COUNT 1)
endif()
if(nvml_has_gpm)
  target_include_directories(laggard_monitor_collect SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
  target_compile_definitions(laggard_monitor_collect PRIVATE LAGGARD_HAS_NVML)
else()
  message(WARNING "no nvml.h of CUDA 12 or later (pip install nvidia-nvml-dev): GPUs will not be sampled")
endif()
