foreach(part net collect sink trace)
  add_subdirectory(${part})
endforeach()
laggard_library(monitor laggard_monitor_collect laggard_monitor_sink laggard_monitor_trace)

install(FILES ${PROJECT_SOURCE_DIR}/deploy/laggard.service ${PROJECT_SOURCE_DIR}/deploy/grafana-dashboard.json
        DESTINATION share/laggard)
