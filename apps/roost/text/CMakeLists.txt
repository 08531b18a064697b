roost_library(cli_text USES formats LINKS fmt::fmt)
