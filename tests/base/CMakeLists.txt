laggard_test(base laggard_model)
