roost_test(pool LINKS roost::roost scenario_support)
