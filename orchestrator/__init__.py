"""Campaigns: their files, plan, driver, store and command line. `api` holds the calls for Python users."""
