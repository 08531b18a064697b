roost_test(channel LINKS roost_channel)
