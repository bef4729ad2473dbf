"""`spa`: do all steps of one trace have one shape, and how many key bits does it give away?"""
