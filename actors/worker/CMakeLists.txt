roost_library(worker USES client stacks FOLDERS . calls tasks gang LINKS OpenSSL::Crypto)
