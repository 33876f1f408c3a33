laggard_library(cli_frame laggard_base CLI11::CLI11)
target_compile_definitions(laggard_cli_frame PRIVATE LAGGARD_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 would double the time to compile it, for code that runs once.
target_compile_options(laggard_cli_frame PRIVATE -O0)
