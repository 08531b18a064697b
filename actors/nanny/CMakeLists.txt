roost_library(nanny USES supervisor store worker FOLDERS core environments workers .)
