if(NOT TARGET model_search)
  return()
endif()

add_test(NAME examples.ModelSearch.FindsAGoodModelAndStopsTheGreedyCandidateAfterOneRun
  COMMAND "${CMAKE_COMMAND}" "-DPROGRAM=$<TARGET_FILE:model_search>"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/model_search.cmake")
set_tests_properties(examples.ModelSearch.FindsAGoodModelAndStopsTheGreedyCandidateAfterOneRun
  PROPERTIES TIMEOUT 300 PROCESSORS 2)

add_test(NAME examples.ModelSearch.SaysHowToGetMissingData COMMAND model_search)
set_tests_properties(examples.ModelSearch.SaysHowToGetMissingData PROPERTIES TIMEOUT 60
  ENVIRONMENT "FASHION_MNIST_DIR=${CMAKE_CURRENT_BINARY_DIR}/absent"
  PASS_REGULAR_EXPRESSION "cannot read .*/absent/train-images.*Install .* dataset-fashion-mnist")
