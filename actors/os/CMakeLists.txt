roost_library(os USES base FOLDERS . memory network)
