add_executable(meter_cost meter_cost.cpp)
laggard_configure(meter_cost)
target_link_libraries(meter_cost PRIVATE laggard_pipeline benchmark::benchmark)
