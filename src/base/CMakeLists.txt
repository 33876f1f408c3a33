laggard_library(base fmt::fmt SQLite::SQLite3 Threads::Threads ${ISAL_LIBRARY})
