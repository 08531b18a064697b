roost_test(store LINKS roost_store)
