roost_library(cli_output USES cli_text os)
