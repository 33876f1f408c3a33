laggard_test(monitor laggard_monitor laggard_import_node laggard_diagnose_node)

# Stands in for the driver's library. It is compiled against NVIDIA's header, so its signatures are the real ones.
get_target_property(definitions laggard_monitor_collect COMPILE_DEFINITIONS)
if("LAGGARD_HAS_NVML" IN_LIST definitions)
  add_library(test_nvml SHARED test_nvml.cpp)
  target_include_directories(test_nvml SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
  set_target_properties(test_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                                             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/nvml)
  add_dependencies(monitor_test test_nvml)
endif()
