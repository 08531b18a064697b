roost_library(scheduler USES channel journal supervisor store pool
  FOLDERS graph placement waits owners recovery history jobs .)
