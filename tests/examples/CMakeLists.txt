if(NOT TARGET model_search)
  return()
endif()

# Runs the program under PROGRAM.cmake, which checks what it prints.
function(example_test name program)
  add_test(NAME examples.${name} COMMAND "${CMAKE_COMMAND}" "-DPROGRAM=$<TARGET_FILE:${program}>"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/${program}.cmake")
  set_tests_properties(examples.${name} PROPERTIES TIMEOUT 300 PROCESSORS 2)
endfunction()

example_test(ModelSearch.FindsAGoodModelAndStopsTheGreedyCandidateAfterOneRun model_search)
example_test(ParameterServer.RestartsTheLeakingShardAndLosesNoUpdate parameter_server)
example_test(DataParallel.TrainsOneGoodModelOnFourMembers data_parallel)
example_test(EarlyStopping.AshaMatchesFifoInAThirdOfTheEpochs early_stopping)
example_test(FederatedFashion.IsAccurateAndNearlyAsMuchWithAThirdOfTheBytes federated_fashion)
example_test(CafApplication.GetsResultsAndATypedErrorAndEnds caf_application)

add_test(NAME examples.ModelSearch.SaysHowToGetMissingData COMMAND model_search)
set_tests_properties(examples.ModelSearch.SaysHowToGetMissingData PROPERTIES TIMEOUT 60
  ENVIRONMENT "FASHION_MNIST_DIR=${CMAKE_CURRENT_BINARY_DIR}/absent"
  PASS_REGULAR_EXPRESSION "cannot read .*/absent/train-images.*Install .* dataset-fashion-mnist")
