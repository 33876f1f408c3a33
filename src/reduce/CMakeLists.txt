laggard_library(reduce laggard_model)
