add_executable(io_calls io_calls.cpp)
laggard_configure(io_calls)
add_dependencies(io_calls laggard_io)
set_target_properties(io_calls PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench/bin)
