add_executable(make_run make_run.cpp)
laggard_configure(make_run)
target_link_libraries(make_run PRIVATE laggard_base)
