roost_test(simulation LINKS roost_nanny roost_scheduler)
