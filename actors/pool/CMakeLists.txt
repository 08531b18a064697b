roost_library(pool USES channel FOLDERS backends .)
