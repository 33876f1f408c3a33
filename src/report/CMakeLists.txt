laggard_add_subdirectories(. PARTS views)
laggard_library(report laggard_model ${views})
