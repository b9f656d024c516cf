target_sources(trefoil_internal PRIVATE absent.c)
