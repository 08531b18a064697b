# Not roost::caf, which the example links: the header works without it where CAF is on the include path.
roost_test(caf OWN_MAIN LINKS roost::roost scenario_support)
