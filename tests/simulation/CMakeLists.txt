roost_test(simulation LINKS roost_nanny roost_scheduler roost_federation roost_study
  CapnProto::capnp)
# Here it is the running that takes the time.
target_compile_options(simulation_tests PRIVATE -O1)
