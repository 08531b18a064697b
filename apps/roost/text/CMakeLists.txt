roost_library(cli_text USES values LINKS fmt::fmt)
