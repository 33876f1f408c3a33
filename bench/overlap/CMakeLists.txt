add_executable(bare_scan bare_scan.cpp)
laggard_configure(bare_scan)
target_link_libraries(bare_scan PRIVATE SQLite3::SQLite3)
