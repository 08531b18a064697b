roost_test(os LINKS roost_os Threads::Threads)
