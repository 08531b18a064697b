roost_library(store USES os channel wire LINKS fmt::fmt OpenSSL::Crypto)
