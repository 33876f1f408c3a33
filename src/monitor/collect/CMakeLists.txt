laggard_library(monitor_collect laggard_base ${CMAKE_DL_LIBS})
