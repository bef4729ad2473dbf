"""`ct`: does a secret change the time, a branch or an address?"""
