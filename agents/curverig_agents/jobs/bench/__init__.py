"""`bench`: is it right, and what does it cost?"""
