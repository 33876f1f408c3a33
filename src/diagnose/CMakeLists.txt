laggard_add_subdirectories(. PARTS layers)
laggard_library(diagnose laggard_model ${layers})
