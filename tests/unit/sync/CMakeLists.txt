# Has Spin search every interleaving of wakeup.pml, and expects its report to match VERDICT.
function(ladder_model_test name verdict)
  # Spin writes its verifier, and any trail, in the folder that it runs in.
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  configure_file(wakeup.pml "${folder}/wakeup.pml" COPYONLY)
  add_test(NAME model/${name} WORKING_DIRECTORY "${folder}" COMMAND sh -c [[
    if command -v spin; then exec spin "$@" -run -O0 wakeup.pml; fi
    echo "Spin is missing; install spin"
    [ "$CI" = true ] || echo "The model is skipped"]] sh ${ARGN})
  set_tests_properties(model/${name} PROPERTIES LABELS unit TIMEOUT 300
                       PASS_REGULAR_EXPRESSION "${verdict}"
                       FAIL_REGULAR_EXPRESSION "max search depth too small"
                       SKIP_REGULAR_EXPRESSION "The model is skipped")
endfunction()

ladder_model_test(mwcas-loses-no-wake-up "errors: 0")
ladder_model_test(separate-words-lose-a-wake-up "pan:1: invalid end state" -DSEPARATE)
