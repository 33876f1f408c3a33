laggard_library(model laggard_base)
