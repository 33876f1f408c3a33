laggard_test(overlap laggard_masking)
