# What the subcommands are made of. None of it needs a cluster.
roost_library(cli_parts USES values os LINKS fmt::fmt)
