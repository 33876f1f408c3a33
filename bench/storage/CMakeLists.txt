add_executable(io_calls io_calls.cpp)
laggard_configure(io_calls)
add_dependencies(io_calls laggard_io)
