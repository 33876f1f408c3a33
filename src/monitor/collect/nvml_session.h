#pragma once

// NVIDIA deprecates calls that older drivers have no replacement for.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <nvml.h>

#include <string>
#include <vector>

#include "monitor/collect/gpu.h"
#include "monitor/collect/shared_library.h"

namespace laggard::monitor {

/// NVML, initialised for as long as this lives.
class NvmlSession {
 public:
  struct Gpu {
    nvmlDevice_t handle = nullptr;
    std::string index;
    std::string uuid;
    SubjectPtr subject;
  };

  /// Throws Error if there is no driver or no GPU.
  NvmlSession();
  NvmlSession(const NvmlSession&) = delete;
  NvmlSession& operator=(const NvmlSession&) = delete;
  ~NvmlSession();

  /// Without those that the driver has lost, or that this process may not use.
  const std::vector<Gpu>& gpus() const { return gpus_; }
  std::string describe(nvmlReturn_t status) const;

  template <typename Function, typename... Arguments>
  nvmlReturn_t call(const char* name, Arguments... arguments) const {
    Function* function = library_.find<Function>(name);
    return function != nullptr ? function(arguments...) : NVML_ERROR_FUNCTION_NOT_FOUND;
  }

 private:
  SharedLibrary library_;
  std::vector<Gpu> gpus_;
};

}  // namespace laggard::monitor

/// Calls an NVML function with the type that NVIDIA's header gives it, if the driver has it.
#define LAGGARD_NVML(session, function, ...) \
  (session).call<decltype(function)>(#function __VA_OPT__(, ) __VA_ARGS__)
