roost_test(history LINKS roost_scheduler)
