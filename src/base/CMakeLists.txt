laggard_library(base fmt::fmt SQLite3::SQLite3 Threads::Threads ${ISAL_LIBRARY})
