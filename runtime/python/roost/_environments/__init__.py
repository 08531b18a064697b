"""Environments: what a client describes and packs, and what a host builds of that."""
