roost_test(supervisor LINKS roost_supervisor)
