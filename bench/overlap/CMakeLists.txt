add_executable(bare_scan bare_scan.cpp)
laggard_configure(bare_scan)
target_link_libraries(bare_scan PRIVATE SQLite3::SQLite3)
set_target_properties(bare_scan PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench/bin)
