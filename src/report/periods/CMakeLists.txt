laggard_library(report_periods laggard_model)
# DLIO's report is reproduced digit for digit, which a fused multiply-add would spoil.
target_compile_options(laggard_report_periods PRIVATE -ffp-contract=off)
