laggard_add_subdirectories(. PARTS importers)
laggard_library(import ${importers})
