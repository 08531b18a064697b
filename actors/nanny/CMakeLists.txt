roost_library(nanny USES supervisor store worker)
